"""Keeping a graph off the network, and a simulated one away from any real arm.

ROS's own switches for this differ between releases, and some still listen on every interface. A
Fast DDS profile with only shared memory and 127.0.0.1 confines them all.
"""

import secrets
from pathlib import Path

_PROFILE = Path(__file__).with_name("loopback.xml")
SIMULATION_DOMAIN = "87"


def loopback() -> dict[str, str]:
    """The environment that confines a process to this computer, in the user's ROS domain."""
    return {
        "RMW_IMPLEMENTATION": "rmw_fastrtps_cpp",
        "FASTRTPS_DEFAULT_PROFILES_FILE": str(_PROFILE),
        "FASTDDS_DEFAULT_PROFILES_FILE": str(_PROFILE),
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "SYSTEM_DEFAULT",  # any other overrides the profile
        "ROS_LOCALHOST_ONLY": "",  # likewise
        "ROS_STATIC_PEERS": "",
        "ROS_DISCOVERY_SERVER": "",
        "RMW_FASTRTPS_PUBLICATION_MODE": "SYNCHRONOUS",
    }


def simulation() -> dict[str, str]:
    """As `loopback`, in a domain of its own."""
    return {**loopback(), "ROS_DOMAIN_ID": SIMULATION_DOMAIN}


def new_namespace(kind: str) -> str:
    """A namespace that no other run has, so that even a shared domain joins nothing."""
    return f"/{kind}_{secrets.token_hex(4)}"
