"""The health that the console shows for agents that fail in different ways."""

import re

from playwright.sync_api import expect

from harness.certificates import Authority
from harness.nginx import nginx
from harness.processes import free_port
from rig.accessibility import assert_accessible
from rig.browser import assert_fits_a_phone, visit

# By agent: what is shown once it has failed.
FAILURES = {
    "grpc": "Down.*(refused|connection)",
    "behind-nginx": "Down.*502",
    "overloaded": "Down.*503",
    "locked": "(Degraded|Down).*(401|credentials)",
    "frozen": "Down.*no answer",
    "tls": "Down.*(refused|connection)",
}


def row(page, name):
    return page.get_by_role("article", name=name, exact=True)


def badge(page, name):
    return row(page, name).locator(".badge").first


def test_agents_that_fail_are_shown_so_with_their_reason(page, install, start_fickle, tmp_path):
    authority, stranger = Authority(tmp_path, "ours"), Authority(tmp_path, "theirs")
    agents = {name: start_fickle() for name in ["behind-nginx", "overloaded", "locked", "frozen"]}
    agents["grpc"] = start_fickle(binding="grpc")
    agents["tls"] = start_fickle(certificate=authority.issue_for_loopback("trusted"))
    untrusted = start_fickle(certificate=stranger.issue_for_loopback("untrusted"))

    port = free_port()
    location = f"location / {{ proxy_pass {agents['behind-nginx'].url}; proxy_buffering off; }}"
    urls = {name: agent.url for name, agent in agents.items()}
    urls |= {"behind-nginx": f"http://127.0.0.1:{port}", "untrusted": untrusted.url}
    with nginx(tmp_path, port, f"server {{ listen 127.0.0.1:{port}; {location} }}"):
        gateway = install(agents=urls, SSL_CERT_FILE=authority.path)
        for name in agents:
            assert gateway.send("count", agent=name)["status"]["state"] == "TASK_STATE_COMPLETED"
        visit(page, gateway, "agents")
        for name in agents:
            expect(badge(page, name)).to_have_text("Up")
        expect(row(page, "untrusted")).to_contain_text(re.compile("Down.*certificate"))

        # No client calls them from here on, so only the gateway's probes can tell.
        agents["overloaded"].behave("503")
        agents["locked"].behave("401")
        agents["frozen"].freeze()
        for name in ["grpc", "behind-nginx", "tls"]:
            agents[name].kill()
        for name, words in FAILURES.items():
            expect(row(page, name)).to_contain_text(re.compile(words))
        assert_accessible(page)
        assert_fits_a_phone(page)

        row(page, "untrusted").get_by_role("link").click()
        reason = gateway.api("agents/untrusted")["problem"]
        expect(page.get_by_role("main").locator(".notice.bad").first).to_have_text(reason)


def test_failed_calls_show_although_probes_pass_and_so_does_recovery(page, shared, start_fickle):
    agent = start_fickle()
    shared.register("failing", agent.url)
    agent.behave("fail")
    for _ in range(3):
        shared.send("no", agent="failing")
    visit(page, shared, "agents/failing")
    expect(page.locator(".heading .badge")).to_have_text("Degraded")
    expect(page.get_by_role("main")).to_contain_text("3 turns failed")

    agent.behave("ok")
    shared.send("count", agent="failing")
    expect(page.locator(".heading .badge")).to_have_text("Up")


def test_a_dead_replica_shows_beside_a_healthy_one(page, shared, start_fickle):
    alive, dead = start_fickle(), start_fickle()
    dead.kill()
    shared.register("halved", [alive.url, dead.url])
    visit(page, shared, "agents/halved")
    expect(page.locator(".heading .badge")).to_have_text(["Up", "1 of 2 replicas unhealthy"])
    replicas = page.get_by_role("region", name="Replicas")
    expect(replicas.get_by_role("row", name=alive.url)).to_contain_text("Up")
    expect(replicas.get_by_role("row", name=dead.url)).to_contain_text(re.compile("Down|Degraded"))
    expect(replicas.locator(".notice")).to_contain_text("refused")
