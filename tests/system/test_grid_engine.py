"""The array script on a real Grid Engine of one node, from Debian's packages."""

import pytest
from running.launching import ROOT, attempt, succeed, wait_until
from studies import only, tables
from system.clusters import private_cluster

pytestmark = pytest.mark.system
SUBMIT = ROOT / "workflows" / "slurm" / "submit"

# Debian's defaults, with everything in this folder, jobs allowed to root, and no waiting.
DAEMONS = r"""
share=/usr/share/gridengine
PATH=$PATH:/usr/lib/gridengine
mkdir -p default/common spooldb qmaster execd
ln -s /var/lib/gridengine/bin bin
here="s|/var/spool/gridengine|$PWD|"
sed "$here; s/sgeadmin/none/" $share/default-bootstrap >default/common/bootstrap
sed -E "$here; s|/usr/bin/mail|/bin/true|; s/^(min_.id).*/\1 0/; s/00:00:(15|40)/00:00:01/" \
    $share/default-configuration >configuration
echo localhost >default/common/act_qmaster
spoolinit berkeleydb libspoolb "$PWD/spooldb" init
spooldefaults configuration configuration
spooldefaults complexes $share/util/resources/centry
spooldefaults usersets $share/util/resources/usersets
spooldefaults managers root
SGE_ND=1 sge_qmaster &
for _ in {1..100}; do qconf -as localhost && break; sleep 0.3; done
SGE_ND=1 sge_execd &
qconf -ssconf | sed -E 's/^(schedule_interval).*/\1 0:0:1/' >scheduler
qconf -Msconf scheduler
qconf -sq | sed -E 's/^(qname).*/\1 all.q/; s/^(hostlist).*/\1 localhost/; s/^(slots).*/\1 2/
    s/^(load_thresholds|pe_list).*/\1 NONE/' >queue
qconf -Aq queue
"""


@pytest.fixture(scope="module")
def grid(public):
    """The words that put a command on the cluster's login node."""
    ports = {"SGE_QMASTER_PORT": 6444, "SGE_EXECD_PORT": 6445}
    with private_cluster(public, DAEMONS, SGE_ROOT=public, SGE_CELL="default", **ports) as login:
        yield login


def submit(grid, cohort, out, for_qsub, *options):
    words = (cohort.data, out, "--atlas", cohort.atlas, "--no-reports")
    return attempt(*grid, SUBMIT, "--qsub", for_qsub, *options, *words)


def test_both_levels_give_the_tables_of_a_local_run(grid, cohort):
    out = cohort.folder / "grid: engine, $HOME"
    done = submit(grid, cohort, out, "-A 'my_lab' -l h_rt=0:10:0", "--at-once", "2")
    assert done.returncode == 0, done.stdout
    wait_until(lambda: not succeed(*grid, "qstat"), 300)
    assert tables(out) == tables(cohort.out)
    assert "1 done, 0 failed" in only(out, "element-2.txt").read_text()
    wait_until(lambda: attempt(*grid, "qacct", "-j").stdout.count("my_lab") == 4)


@pytest.mark.parametrize("when", ["all", "any"])
def test_a_failed_subject_holds_back_the_group_if_asked(grid, cohort, tmp_path, when):
    (listed := tmp_path / "list.txt").write_text("01\n03\n99\n")
    options = "--wait", "--subjects", listed, "--group", when
    assert submit(grid, cohort, tmp_path / "out", "", *options).returncode == 1
    assert (tmp_path / "out" / "group").exists() == (when == "any")


def test_a_refusal_is_passed_on(grid, cohort, tmp_path):
    done = submit(grid, cohort, tmp_path, "-q no_such.q")
    assert done.returncode == 1 and 'unknown queue "no_such.q"' in done.stdout
