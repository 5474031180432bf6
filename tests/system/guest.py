"""A Debian guest under QEMU's software emulation, with no network, in which Apptainer can run.

Apptainer needs user namespaces and FUSE, which the machine that runs the tests may not grant.
"""

import shutil
from pathlib import Path

from running.launching import succeed

UID = 1234
INIT = """#!/bin/sh
export PATH=/usr/sbin:/usr/bin
mount -t tmpfs tmpfs /tmp
mkdir /dev/shm && mount -t tmpfs tmpfs /dev/shm
modprobe fuse && chmod 666 /dev/fuse
chown -R {uid}:{uid} /work
cd /work
setpriv --reuid={uid} --regid={uid} --clear-groups env -i PATH={tools}:/usr/bin sh -e job.sh
echo "The job ended with status $?"
sync
echo b >/proc/sysrq-trigger
"""


def run_in_guest(folder, work, script):
    """Run a script as an ordinary user with no HOME, in a copy of `work`.

    Returns what the guest printed, and a folder with what `work` then held.
    """
    root, disk, after = folder / "root", folder / "disk.img", folder / "after"
    packages = "--include=linux-image-cloud-amd64,kmod,fuse3"
    succeed("mmdebstrap", "--variant=minbase", packages, "bookworm", root, timeout=900)
    tools = Path(shutil.which("apptainer")).parent
    shutil.copytree(tools.parent, root / "opt/apptainer", symlinks=True)
    shutil.copytree(work, root / "work")
    (root / "work/job.sh").write_text(script)
    with (root / "etc/passwd").open("a") as users:
        users.write(f"researcher:x:{UID}:{UID}::/nonexistent:/bin/sh\n")
    with (root / "etc/group").open("a") as groups:
        groups.write(f"researcher:x:{UID}:\n")
    (root / "etc/hosts").write_text("127.0.0.1 localhost\n")
    (root / "job").write_text(INIT.format(uid=UID, tools="/opt/apptainer/bin"))
    (root / "job").chmod(0o755)
    succeed("mke2fs", "-q", "-t", "ext4", "-d", root, disk, "5G")
    printed = succeed(
        *("qemu-system-x86_64", "-accel", "tcg", "-cpu", "Nehalem", "-m", "4096", "-nic", "none"),
        *("-nographic", "-no-reboot", "-drive", f"file={disk},format=raw,if=virtio"),
        *("-kernel", root / "vmlinuz", "-initrd", root / "initrd.img"),
        *("-append", "root=/dev/vda rw console=ttyS0 quiet panic=-1 init=/job"),
        timeout=3600,
    )
    after.mkdir()
    succeed("debugfs", "-R", f"rdump /work {after}", disk)
    disk.unlink()
    shutil.rmtree(root)
    return printed, after / "work"
