import yaml

from tests import launcher_contract


def test_processes_keep_the_launcher_contract(project, mounts):
    launcher_contract.check(project.run(yaml.safe_dump(launcher_contract.SPEC), "--cpus", "8"), "demo")
