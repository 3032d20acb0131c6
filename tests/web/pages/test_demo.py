import re
import signal

import httpx2
import pytest

from rig.process import alive


@pytest.mark.backends("sqlite")
def test_the_demo_serves_a_live_workload_until_ctrl_c_and_leaves_nothing(project, wait_until):
    scratch = project.folder / "scratch"
    scratch.mkdir()
    demo = project.start(
        "-m", "tenure", "demo", "--serve", env={"TMPDIR": scratch, "TENURE_ADMIN_TOKEN": "own"}
    )
    demo.wait_for_output("sign-in?token=", timeout=90)
    link, address = re.search(r"((http://\S+)/sign-in\S+)", demo.output).groups()
    workflow = re.search(r"Job (\d+) is a workflow", demo.output)[1]

    with httpx2.Client(base_url=address, follow_redirects=True, timeout=30) as client:
        assert "Throughput" in client.get(link).text
        assert "stock.sync" in client.get("/schedules").text
        wait_until(lambda: "no mail server" in client.get("/failures").text, 60)
        wait_until(lambda: "Send signal" in client.get(f"/jobs/{workflow}").text, 60)

    children = demo.children()
    demo.send_signal(signal.SIGINT)
    assert demo.wait() == 0
    assert "Traceback" not in demo.output
    wait_until(lambda: not any(alive(child.pid) for child in children))
    assert list(scratch.iterdir()) == []
