"""Lists and asks the questions of models/questions/. See docs/reference/queries.md.

    with reading(root, user, "ask", "fan_in", tables=None) as read:
        rows = ask(read.session, "fan_in", key="bank:C001").fetchall()

Nothing here logs: put each use under `reading` or `logged`.
"""

from fincrime_graph.explore.questions.asking import Question, ask, questions

__all__ = ["Question", "ask", "questions"]
