"""News of events, to people, by e-mail, chat, SMS or webhook."""
