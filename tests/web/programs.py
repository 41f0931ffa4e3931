"""The stages of the console's tests. Each runs until its block is finished or cancelled."""


def publish(ctx):
    while not ctx.finishing.wait(0.05):
        ctx.queue("samples").put(1)


def read_three(ctx):
    for _ in range(3):
        ctx.queue("samples").get()
    ctx.finishing.wait()


def idle(ctx):
    ctx.ready()
    ctx.finishing.wait()
