"""Kafka users that reach only some topics."""

from collections.abc import Iterator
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
    UserScramCredentialDeletion,
    UserScramCredentialUpsertion,
)

from skerry_queues.errors import BrokerUnavailable, QueueError
from skerry_queues.kafka_clients import Clients, until
from skerry_queues.kafka_network import LOGIN_REFUSALS, describe_everywhere

_FORBIDDEN_TOPIC = "skerry.global.-"
"""No queue has this name, so no user should be told whether it exists."""


class CannotConfine(QueueError):
    """This Kafka, or this login to it, cannot keep a user to its own topics."""


@dataclass(frozen=True)
class Reach:
    own: str
    """The user may make, write and read every topic whose name starts so."""
    reads: frozenset[str] = frozenset()
    writes: frozenset[str] = frozenset()


def grant(clients: Clients, user: str, password: str, reach: Reach) -> None:
    """Gives the user this reach and no other, and returns once every broker lets it in. Safe to repeat."""
    with _managing(clients) as (admin, mechanism):
        wanted, held = _rules(clients.prefix, user, reach), set(admin.describe_acls(_all_of(user))[0])
        _withdraw(admin, list(held - wanted))
        for error in admin.create_acls(list(wanted))["failed"]:
            raise error(f"the rights of {user}")
        # kafka-python gives only this failure's text. The calls above need the same rights, so it is an outage.
        if fault := admin.alter_user_scram_credentials([UserScramCredentialUpsertion(user, mechanism, password)])[user]:
            raise BrokerUnavailable(f"{clients.address} would not make a user: {fault}")
    _await_brokers(clients.as_user(user, password), reach)


def revoke(clients: Clients, user: str) -> None:
    """Safe to repeat."""
    with _managing(clients) as (admin, mechanism):
        _withdraw(admin, [_all_of(user)])
        fault = admin.alter_user_scram_credentials([UserScramCredentialDeletion(user, mechanism)])[user]
        # It fails also for a user that was gone already.
        if fault and admin.describe_user_scram_credentials([user])[user]["credential_infos"]:
            raise BrokerUnavailable(f"{clients.address} still has the user {user}: {fault}")


@contextmanager
def _managing(clients: Clients) -> Iterator[tuple[Any, str]]:
    mechanism = str(clients.settings.get("sasl_mechanism"))
    if not mechanism.startswith("SCRAM"):
        raise CannotConfine(f"the login to {clients.address} is not by SCRAM, so no users can be made there")
    with clients.admin() as admin:
        try:
            yield admin, mechanism
        except errors.SecurityDisabledError:
            raise CannotConfine(f"{clients.address} has no authorizer") from None
        except errors.ClusterAuthorizationFailedError:
            raise CannotConfine(f"the login to {clients.address} may not manage users and ACLs") from None


def _rules(prefix: str, user: str, reach: Reach) -> set[Any]:
    """The right to read or write a topic includes the right to describe it."""
    own, named = ACLResourcePatternType.PREFIXED, ACLResourcePatternType.LITERAL
    rights = [(operation, reach.own, own) for operation in (ACLOperation.CREATE, ACLOperation.READ, ACLOperation.WRITE)]
    rights += [(ACLOperation.READ, topic, named) for topic in reach.reads]
    rights += [(ACLOperation.WRITE, topic, named) for topic in reach.writes]
    allow, topic = ACLPermissionType.ALLOW, ResourceType.TOPIC
    return {
        ACL(f"User:{user}", "*", operation, allow, ResourcePattern(topic, prefix + name, kind))
        for operation, name, kind in rights
    }


def _all_of(user: str) -> Any:
    anything = ResourcePatternFilter(ResourceType.ANY, None, ACLResourcePatternType.ANY)
    return ACLFilter(f"User:{user}", None, ACLOperation.ANY, ACLPermissionType.ANY, anything)


def _withdraw(admin: Any, rules: list[Any]) -> None:
    for _, _, error in admin.delete_acls(rules) if rules else ():
        if error is not errors.NoError:
            raise error("withdrawing rights")


def _await_brokers(clients: Clients, reach: Reach) -> None:
    """Each broker learns of users and rights in its own time, and an engine would take a refusal as final."""
    topics = [clients.prefix + name for name in (_FORBIDDEN_TOPIC, reach.own, *reach.reads, *reach.writes)]

    def is_let_in() -> bool:
        try:
            with clients.admin() as admin:
                views = describe_everywhere(admin, topics)
        except QueueError as error:
            if isinstance(error.__cause__, LOGIN_REFUSALS):
                return False
            raise
        denied = errors.TopicAuthorizationFailedError.errno
        if any(view[topics[0]]["error_code"] != denied for view in views):
            raise CannotConfine(f"{clients.address} lets any user reach topics that it was not given")
        return all(view[topic]["error_code"] != denied for view in views for topic in topics[1:])

    with clients.explained():
        until(is_let_in, "the brokers have not all learnt of a new user")
