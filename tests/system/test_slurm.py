"""The array script on a real Slurm of one node."""

import re

import pytest
from running.launching import ROOT, attempt, succeed, wait_until
from studies import only, tables
from system.clusters import private_cluster

pytestmark = pytest.mark.system
SUBMIT = ROOT / "workflows" / "slurm" / "submit"

CONFIGURATION = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000
PartitionName=debug Nodes=ALL Default=YES State=UP
"""
DAEMONS = """
mkdir state spool
mungekey --create --keyfile munge.key
munged --socket "$PWD/munge.socket" --key-file "$PWD/munge.key" --pid-file "$PWD/munge.pid" \\
    --log-file "$PWD/munge.log" --seed-file "$PWD/munge.seed"
slurmctld -D &
slurmd -D &
"""
# Tests cannot count on the privileges that `apptainer run` needs, so this shows what it was given.
APPTAINER = """#!/bin/bash
printf '[%s]' "$@" && echo
while [[ $1 != *.sif ]]; do shift; done
exec cord_fmri "${@:2}"
"""


@pytest.fixture(scope="module")
def slurm(public):
    """The words that put a command on the cluster's login node."""
    (public / "slurm.conf").write_text(CONFIGURATION.format(folder=public))
    (public / "apptainer").write_text(APPTAINER)
    (public / "apptainer").chmod(0o755)
    with private_cluster(public, DAEMONS, SLURM_CONF=public / "slurm.conf") as login:
        wait_until(lambda: "idle\n" in attempt(*login, "sinfo", "-h", "-o", "%T").stdout)
        yield login


def run_array(slurm, cohort, out, *options):
    """Submit, wait for the queue to empty, and return the states of the array and the group."""
    words = (cohort.data, out, "--atlas", cohort.atlas, "--no-reports")
    printed = succeed(*slurm, SUBMIT, *options, *words)
    wait_until(lambda: not succeed(*slurm, "squeue", "-h"), 300)
    states = (*slurm, "squeue", "-h", "--states=all", "-o", "%T", "-j")
    return [sorted(succeed(*states, job).split()) for job in re.findall(r"Job (\d+)", printed)]


def test_the_array_script_runs_subjects_and_then_the_group(slurm, cohort):
    out = cohort.folder / "array 100%j"
    states = run_array(slurm, cohort, out, "--time=10", "--mem-per-cpu=1500")
    assert states == [["COMPLETED"] * 3, ["COMPLETED"]]
    assert tables(out) == tables(cohort.out)
    assert "1 done, 0 failed" in only(out, "element-2.txt").read_text()


def test_the_array_script_hands_the_image_its_folders_and_limits(slurm, cohort):
    out, image = cohort.folder / "image", cohort.folder / "cord_fmri.sif"
    image.touch()
    options = ("--image", image, "--array-size=1", "--group", "never", "--mem=900")
    assert run_array(slurm, cohort, out, *options) == [["COMPLETED"]]
    assert tables(out) == cohort.participant_tables
    log = only(out, "element-0.txt").read_text()
    assert f"[--bind][{cohort.data}:{cohort.data}:ro][--bind][{out}:{out}][{image}]" in log
    assert log.startswith("[run][--cleanenv]") and "[--env][SLURM_MEM_PER_NODE=900]" in log


def test_the_array_script_takes_a_scan_list(slurm, study):
    study.add_series("sub-1_task-rest").rename(study.folder / "a.tsv")
    study.add_series("sub-2_task-rest").rename(study.folder / "b.tsv")
    (listed := study.folder / "scans.csv").write_text("path,subject,tr\na.tsv,NYU_1,2\nb.tsv,2+a,2")
    (image := study.folder / "cord_fmri.sif").touch()
    succeed(*slurm, SUBMIT, "--image", image, "--group=never", listed, study.out, "--no-reports")
    wait_until(lambda: not succeed(*slurm, "squeue", "-h"), 300)
    assert {path.parts[0] for path in tables(study.out)} == {"sub-NYU1", "sub-2+a"}
    assert f"[{study.folder}:{study.folder}:ro]" in only(study.out, "element-1.txt").read_text()


def test_a_failed_subject_holds_back_the_group(slurm, cohort, tmp_path):
    (listed := tmp_path / "list.tsv").write_bytes(b"\xef\xbb\xbfparticipant_id\r\nsub-01\r\n99\r\n")
    states = run_array(slurm, cohort, tmp_path / "out", "--subjects", listed)
    assert states == [["COMPLETED", "FAILED"], ["FAILED"]]
    assert "only 1 of 2 elements" in only(tmp_path, "group.txt").read_text()
    assert not (tmp_path / "out" / "group").exists()


@pytest.mark.parametrize("option", ["--alpah=1", "--participant-label=01"])
def test_a_mistaken_option_submits_nothing(slurm, cohort, tmp_path, option):
    done = attempt(*slurm, SUBMIT, cohort.data, tmp_path / "out", option)
    assert done.returncode == 2 and option in done.stdout
    assert not (tmp_path / "out").exists()


def test_waiting_gives_the_status_and_the_group_its_own_options(slurm, cohort, tmp_path):
    words = (SUBMIT, "--wait", cohort.data, tmp_path, "--atlas", cohort.atlas, "--no-reports")
    succeed(*slurm, *words, "--", "--participant-label", "01", "03")
    assert "2 subjects used" in only(tmp_path, "group.txt").read_text()
    assert attempt(*slurm, *words, "--", "--model", "no_such_column").returncode == 1


def test_slurms_refusal_is_passed_on(slurm, cohort, tmp_path):
    done = attempt(*slurm, SUBMIT, "--partition=no_such", cohort.data, tmp_path)
    assert done.returncode == 1 and "invalid partition specified: no_such" in done.stdout
