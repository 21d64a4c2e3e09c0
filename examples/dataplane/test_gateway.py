"""Real packets through:  laptop 10.0.1.2 -- office [gateway] uplink -- 10.0.2.2 server"""

import json
import subprocess
import sys

import pytest


def ip(command):
    return json.loads(subprocess.check_output(["ip", "--json", command]))


class Host:
    def __init__(self, link, network):
        # A check has no right to "ip netns add", but may start a process in new namespaces.
        argv = ["unshare", "--user", "--net", "--keep-caps", sys.executable, "host.py"]
        self.process = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1)
        assert self.process.stdout.readline() == "ready\n"
        subprocess.check_call(f"ip link add {link} type veth peer eth0 netns {self.process.pid}".split())
        for command in f"address add {network}.2/24 dev eth0", "link set eth0 up", f"route add default via {network}.1":
            assert self.ask("ip " + command) == "0"

    def ask(self, command):
        print(command, file=self.process.stdin)
        return self.process.stdout.readline().strip()


@pytest.fixture(scope="module")
def hosts():
    if ip("route"):
        pytest.exit('this changes links and filters: run it through qualify, with "network: lab"', 2)
    hosts = {"laptop": Host("office", "10.0.1"), "server": Host("uplink", "10.0.2")}
    subprocess.check_call(["./gateway.sh"])
    yield hosts
    for host in hosts.values():
        host.process.communicate()


def dropped():
    listing = json.loads(subprocess.check_output(["nft", "--json", "list", "counter", "inet", "gateway", "dropped"]))
    return listing["nftables"][-1]["counter"]["packets"]


def test_the_office_reaches_the_web_server_from_the_gateways_address(hosts):
    assert hosts["laptop"].ask("connect 10.0.2.2 8080") == "10.0.2.1"


@pytest.mark.parametrize(("host", "target"), [("laptop", "10.0.2.2 22"), ("server", "10.0.1.2 8080")])
def test_the_filter_drops_the_rest(hosts, host, target):
    before = dropped()
    assert hosts[host].ask("connect " + target) == "timed out"
    assert dropped() > before


def test_no_route_leads_out_of_the_lab(hosts):
    assert sorted(route["dst"] for route in ip("route")) == ["10.0.1.0/24", "10.0.2.0/24"]
