"""The commands that the bot's menu offers."""

MENU = {
    "status": "How this device and its peers are doing",
    "pending": "Open and failed commands",
    "recent": "The latest messages",
    "inbox": "The agents' inboxes",
    "board": "The work board",
    "jobs": "Scheduled jobs",
    "help": "What you can type here",
}
