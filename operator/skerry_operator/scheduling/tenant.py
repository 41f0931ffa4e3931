"""The former name, until its users have moved."""

from skerry_operator.scheduling.account import Account

Tenant = Account
