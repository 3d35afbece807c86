"""Watches on the real cluster, behind a load balancer."""

from tests.support.command import Command


def test_watches_that_a_balancer_cuts_for_idling_go_on_with_no_news(kube):
    with kube.cluster.balancer("--idle", "3") as balancer:
        words = ["events", "--match", ".", "-o", "json", "--kubeconfig", balancer.kubeconfig, *kube.flags()]
        with Command(words) as events:
            events.until(lambda: events.records("synced"))
            events.until(lambda: balancer.totals["connections"] >= 8)  # Its two watches, each opened four times.
            kube.create(kube.pod("late", "sleep 999"))
            events.until(lambda: any("late" in line for line in events.lines))
            assert [record for record in events.records("connection") if record["state"] != "live"] == []
