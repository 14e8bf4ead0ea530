"""Which faults there are, and how often they come."""

from tests.faults import mishaps, state_faults

# It comes once, when half of the messages are sent and half of the faults have struck.
UPGRADE = "upgrade from the release"
# The tracks run side by side, so faults of different tracks overlap.
TRACKS = {
    "processes": {
        "SIGKILL": mishaps.kill,
        "SIGKILL at a commit": mishaps.kill_at_a_commit,
        "SIGKILL during a plain send": mishaps.kill_during_a_send,
        "SIGSTOP": mishaps.freeze,
        "days of sleep": mishaps.sleep_for_days,
        "clock set 6 or 12 hours away": mishaps.set_the_clock,
        **state_faults.FAULTS,
        UPGRADE: state_faults.upgrade,
    },
    "disks": {"full disk": mishaps.fill_the_disk},
    "telegram": {
        "storm of failed calls": mishaps.storm,
        "Telegram unreachable": mishaps.go_offline,
        "cleared chat": mishaps.clear_the_chat,
        "rival poller": mishaps.poll_as_a_rival,
        "push lane switched off": mishaps.switch_pushes_off,
        "download that never ends": mishaps.stall_a_download,
    },
    "cables": {
        "direct lane cut": mishaps.cut_the_direct_lane,
        "direct lane frozen": mishaps.freeze_the_direct_lane,
    },
}
# The longest calm between two faults of a track.
CALM_SECONDS = {"processes": 3, "disks": 20, "telegram": 5, "cables": 8}
# Only the present code is put through these.
NOT_FOR_THE_RELEASE = {"SIGKILL at a commit", "download that never ends", *state_faults.FAULTS}
# These hold much traffic up, so once they have struck they come only in every so many turns.
SELDOM = {"restore": 4, "download that never ends": 3}
# A mailbox takes long to replace, and only that calls some of the methods. A restore needs a lull.
FIRST = {"cleared chat", "restore"}
