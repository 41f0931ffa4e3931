"""Kafka users that are restricted to certain topics.

No user is ever deleted: Kafka 4.1 can forget every SCRAM user when it replays a deletion from its log. One that is no
longer needed is marked as idle, and is reused. Kafka's ACLs are the only record of who has which.
"""

import re
import secrets
import time
from collections import defaultdict
from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from kafka import errors
from kafka.admin import (
    ACL,
    ACLFilter,
    ACLOperation,
    ACLPermissionType,
    ACLResourcePatternType,
    ResourcePattern,
    ResourcePatternFilter,
    ResourceType,
    UserScramCredentialUpsertion,
)

from skerry_queues.errors import BrokerUnavailable, QueueError
from skerry_queues.kafka_clients import MECHANISMS, Clients, poll_until
from skerry_queues.kafka_probe import LOGIN_REFUSALS

_FORBIDDEN_TOPIC = "skerry.global.-"
"""No queue has this name, so no user should be allowed to describe it."""
_USER = re.compile("skerry-[0-9a-f]{10}")
_IDLE_SINCE = "skerry.idle."
"""An idle user's one ACL denies it a topic whose name is this, and then a time."""
IDLE_SECONDS = 660
"""How long a user stays idle. A connection outlives its password until Kafka's `connections.max.reauth.ms` is up."""


class CannotRestrictUsers(QueueError):
    """This Kafka, or this login to it, cannot restrict a user to its own topics."""


@dataclass(frozen=True)
class TopicAccess:
    own: str
    """The user may create, write and read every topic with this prefix."""
    reads: frozenset[str] = frozenset()
    writes: frozenset[str] = frozenset()


def block_mechanism(clients: Clients) -> str:
    """The SASL mechanism for blocks' users. Only SCRAM users can be created while Kafka runs."""
    own = str(clients.settings.get("sasl_mechanism"))
    return own if own.startswith("SCRAM") else MECHANISMS[0]


def users_of(clients: Clients, own: str) -> list[str]:
    """The users that have been given the topics with this prefix."""
    with _user_admin(clients) as admin:
        return _users_of(_rules_by_user(admin), clients.prefix + own)


def assign_user(clients: Clients, access: TopicAccess, former: str | None = None, taken: Container[str] = ()) -> str:
    """Returns the name of a user with exactly this access. Safe to repeat, but two calls must not overlap.

    It is the first of: the user that has these topics, the former one if Kafka has lost it, an idle one, a new one.
    A broker that lags may still show as idle a user that is `taken`.
    """
    with _user_admin(clients) as admin:
        rules = _rules_by_user(admin)
        forgotten = [former] if former and _USER.fullmatch(former) and former not in rules else []
        idle = [user for user, held in sorted(rules.items()) if user not in taken and _is_free(clients.prefix, held)]
        user = [*_users_of(rules, clients.prefix + access.own), *forgotten, *idle, f"skerry-{secrets.token_hex(5)}"][0]
        _replace_rules(admin, user, _rules(clients.prefix, user, access))
        return user


def enable_login(clients: Clients, user: str, password: str, access: TopicAccess) -> None:
    """Sets the password of a user that has this access, and returns once every broker accepts it. Safe to repeat."""
    with _user_admin(clients) as admin:
        _set_password(clients, admin, user, password)
    with clients.translating_errors():
        poll_until(lambda: can_log_in(clients, user, password, access), "the brokers have not all learnt of a new user")


def revoke_user(clients: Clients, own: str) -> None:
    """Makes idle whichever user has these topics. Safe to repeat."""
    with _user_admin(clients) as admin:
        for user in _users_of(_rules_by_user(admin), clients.prefix + own):
            _set_password(clients, admin, user, secrets.token_hex(24))
            mark = ResourcePattern(ResourceType.TOPIC, f"{clients.prefix}{_IDLE_SINCE}{int(time.time())}")
            _replace_rules(admin, user, {ACL(f"User:{user}", "*", ACLOperation.ALL, ACLPermissionType.DENY, mark)})


def can_log_in(clients: Clients, user: str, password: str, access: TopicAccess) -> bool:
    """Each broker learns of users and rights in its own time, and an engine would take a refusal as final."""
    topics = [clients.prefix + name for name in (_FORBIDDEN_TOPIC, access.own, *access.reads, *access.writes)]
    try:
        as_user = clients.as_user(user, password, block_mechanism(clients))
        with as_user.admin() as admin:
            views = as_user.describe_on_each_broker(admin, topics)
    except QueueError as error:
        if isinstance(error.__cause__, errors.UnsupportedSaslMechanismError):
            raise CannotRestrictUsers(f"{clients.address} takes no login by {block_mechanism(clients)}") from None
        if isinstance(error.__cause__, LOGIN_REFUSALS):
            return False
        raise
    denied = errors.TopicAuthorizationFailedError.errno
    if any(view[topics[0]]["error_code"] != denied for view in views):
        raise CannotRestrictUsers(f"{clients.address} lets any user reach topics that it was not given")
    return all(view[topic]["error_code"] != denied for view in views for topic in topics[1:])


@contextmanager
def _user_admin(clients: Clients) -> Iterator[Any]:
    if "sasl_mechanism" not in clients.settings:
        raise CannotRestrictUsers(f"the login to {clients.address} is not by SASL, so no users can be made there")
    with clients.admin() as admin:
        try:
            yield admin
        except errors.SecurityDisabledError:
            raise CannotRestrictUsers(f"{clients.address} has no authorizer") from None
        except errors.ClusterAuthorizationFailedError:
            raise CannotRestrictUsers(f"the login to {clients.address} may not manage users and ACLs") from None


def _set_password(clients: Clients, admin: Any, user: str, password: str) -> None:
    change = UserScramCredentialUpsertion(user, block_mechanism(clients), password)
    # kafka-python gives only this failure's text. Setting ACLs needs the same rights, so it is an outage.
    if fault := admin.alter_user_scram_credentials([change])[user]:
        raise BrokerUnavailable(f"{clients.address} would not set a user's password: {fault}")


def _rules_by_user(admin: Any) -> dict[str, set[Any]]:
    rules: dict[str, set[Any]] = defaultdict(set)
    for rule in admin.describe_acls(_acl_filter(None))[0]:
        rules[rule.principal.removeprefix("User:")].add(rule)
    return rules


def _users_of(rules: dict[str, set[Any]], own: str) -> list[str]:
    """Only Skerry's own users: any others with rights to these topics belong to an administrator."""
    ours = (user for user in sorted(rules) if _USER.fullmatch(user))
    return [user for user in ours if any(rule.resource_pattern.resource_name == own for rule in rules[user])]


def _is_free(prefix: str, held: set[Any]) -> bool:
    marks = [
        re.fullmatch(re.escape(prefix + _IDLE_SINCE) + r"(\d+)", each.resource_pattern.resource_name) for each in held
    ]
    return all(mark and int(mark[1]) + IDLE_SECONDS <= time.time() for mark in marks)


def _replace_rules(admin: Any, user: str, wanted: set[Any]) -> None:
    """Creates before it deletes, since the ACLs are the only record that a user exists."""
    held = set(admin.describe_acls(_acl_filter(user))[0])
    for error in admin.create_acls(list(wanted - held))["failed"] if wanted - held else ():
        raise error(f"the rights of {user}")
    for _, _, error in admin.delete_acls(list(held - wanted)) if held - wanted else ():
        if error is not errors.NoError:
            raise error(f"withdrawing rights of {user}")


def _rules(prefix: str, user: str, access: TopicAccess) -> set[Any]:
    """The right to read or write a topic includes the right to describe it."""
    own, named = ACLResourcePatternType.PREFIXED, ACLResourcePatternType.LITERAL
    rights = [
        (operation, access.own, own) for operation in (ACLOperation.CREATE, ACLOperation.READ, ACLOperation.WRITE)
    ]
    rights += [(ACLOperation.READ, topic, named) for topic in access.reads]
    rights += [(ACLOperation.WRITE, topic, named) for topic in access.writes]
    allow, topic = ACLPermissionType.ALLOW, ResourceType.TOPIC
    return {
        ACL(f"User:{user}", "*", operation, allow, ResourcePattern(topic, prefix + name, kind))
        for operation, name, kind in rights
    }


def _acl_filter(user: str | None) -> Any:
    anything = ResourcePatternFilter(ResourceType.ANY, None, ACLResourcePatternType.ANY)
    return ACLFilter(user and f"User:{user}", None, ACLOperation.ANY, ACLPermissionType.ANY, anything)
