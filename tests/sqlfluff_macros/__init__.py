"""What the project's macros give when sqlfluff renders a model without dbt."""


def received(table):
    return f"staging.{table}"


def versions(table):
    return "history.some_table"


def window_start(type):
    return "business_date()"


def follows_on():
    return True


def last_window_start(type):
    return "business_date()"


def signed_changes(table):
    return f"select * from {table}"


def graph_types(element, retired=True, but=()):
    return ["one", "other"]


def depend_on_files(folder):
    return ""


def stored_tables(pattern):
    return [pattern.replace("*", "one"), pattern.replace("*", "other")]


def ref(model):
    return f"graph.{model}_model"


def with_counterparty_node(rows):
    return f"select * from {rows}"


def with_status(kind, scored):
    return f"select * from {scored}"


def setting(question, name):
    return "1"


def setting_days(question, name):
    return "interval 1 day"


def transactions_for(question):
    return "select * from graph.transaction_model"


def fan(question, own, other):
    return transactions_for(question)


def totals(amount, currency):
    return f"max({amount})"


def folded(text):
    return f"lower({text})"


def letters(text):
    return f"lower({text})"


def rule_setting(name):
    return "1"


def distance_km(one, other):
    return f"abs({one}.lat - {other}.lat)"


def is_online(*channels):
    return f"isnan({channels[0]})"
