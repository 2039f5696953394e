-- Accounts that paid many different payees within a few days.
-- One row per account, for its busiest window.
{{ fan('fan_out', own='source', other='target') }}
