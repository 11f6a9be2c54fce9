"""Sends messages to people's mailboxes and chats, through the apprise library."""
