"""The franky driver, over libfranka's wire protocol."""

import socket
import struct
import threading
import time

import pytest
from standins import franky_robot
from standins.bench import bench

from grasp_ungraspable.control.interlock import MAX_FORCE
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.rig import Rig
from grasp_ungraspable.hardware.connection import Connection
from grasp_ungraspable.nodes import interface

pytestmark = pytest.mark.skipif(
    not franky_robot.isolated(), reason="libfranka listens on every interface: use `unshare -n`"
)


def refusal(robot="fr3"):
    driver = Connection("franky", franky_robot.ADDRESS, realtime=False).open(None, time.time, robot)
    with pytest.raises(InputError) as caught:
        while driver.state() is None:
            time.sleep(0.01)
    driver.close()
    return str(caught.value)


def test_no_robot_is_said_with_its_address():
    assert refusal().startswith(f"no connection to the robot at {franky_robot.ADDRESS}")


def test_a_pandas_protocol_names_the_build_to_install():
    def answer_as_a_panda():
        with server.accept()[0] as client:
            command, number = struct.unpack("<II", client.recv(64)[:8])
            client.sendall(struct.pack("<IIIBH", command, number, 15, 1, 5))
            client.recv(64)

    with socket.create_server((franky_robot.ADDRESS, 1337)) as server:
        threading.Thread(target=answer_as_a_panda, daemon=True).start()
        assert refusal("panda").endswith("/franky/whl/by-robot-server-version/5/")


def test_faults_on_the_wire_are_named_latched_and_recovered_from(tmp_path):
    with bench("franky", tmp_path) as arm:
        assert arm.far.threshold > MAX_FORCE  # so that the interlock stops first, and gently
        arm.track(seconds=0)
        arm.far.reflex()
        assert arm.run(2, lambda: "cartesian_reflex" in arm.fault), arm.status
        arm.run(0.5)
        assert arm.fault and arm.far.sessions == 1
        arm.target = None
        arm.ask(interface.ARM_RECOVER)
        arm.run(1)
        assert not arm.fault and arm.far.sessions == 1

        arm.track(seconds=0)
        arm.halt("panda")
        arm.nodes["panda"].close()
        arm.far.advance(0.01)
        assert not arm.far.in_control
        assert "set `robot: fr3` in the rig" in refusal(Rig().robot)


def test_a_lost_connection_is_a_fault(tmp_path):
    with bench("franky", tmp_path, patient=False) as arm:
        arm.track(seconds=0)
        arm.far.close()
        arm.far = None
        assert arm.run(1, lambda: arm.fault)
        driver, deadline = arm.nodes["panda"].driver, time.monotonic() + 20
        while not driver.state().fault and time.monotonic() < deadline:
            time.sleep(0.05)
        assert "no connection to the robot" in driver.state().fault
