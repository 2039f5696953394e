"""The learned rule: Fellegi-Sunter with term frequencies, and with relatives as rival explanations."""
