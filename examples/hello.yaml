# Three stages: one writes a greeting, several shout it at once, and the last gathers what they wrote.
#   skerry run examples/hello.yaml -p name=Ada
apiVersion: skerry.dev/v1alpha1
kind: ProcessingBlock
metadata:
  name: hello
spec:
  parameters:
    name: world
    voices: 3
  stages:
    - name: greet
      command: [sh, -c, 'echo "Hello, $1!" | tee out/greeting/text', sh, "${{ parameters.name }}"]
      outputs:
        greeting: {}

    - name: shout
      forEach: range(parameters.voices)
      command: [sh, -c, 'echo "voice $SKERRY_INDEX: $(tr a-z A-Z < in/greeting/text)" > out/line/text']
      inputs:
        greeting: {from: greet.greeting}
      outputs:
        line: {}

    - name: gather
      command: [sh, -c, 'cat "$@" | tee out/chorus/chorus.txt', sh, {glob: "in/lines/*/text"}]
      inputs:
        lines: {from: shout.line}
      outputs:
        chorus: {product: true}
