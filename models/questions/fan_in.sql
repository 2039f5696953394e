-- Accounts that many different payers paid within a few days.
-- One row per account, for its busiest window.
{{ fan('fan_in', own='target', other='source') }}
