"""Purposes are typed in many systems, so `Data sharing` and `data_sharing` are one."""


def spelled(purpose: str) -> str:
    """SQL for the form in which purposes are compared and published."""
    return rf"trim(regexp_replace(lower({purpose}), '[^\pL\pN]+', '_', 'g'), '_')"


# Of two spellings in the seed, the first line counts.
PURPOSES = f"""
    select distinct on (1) {spelled("purpose")} as purpose, lawful_basis, is_confidential
    from config.purposes order by 1, line"""
