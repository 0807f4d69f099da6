"""The GitHub bot: reads an issue, decides whether to speak, and keeps one comment on it. See docs/bot.md."""
