"""Replace the text of a Python object by its name and a digest, since its data may be a password or a key.

    _FlatCallback(callback_func=score("sk-12345",), in_tree=…)    becomes    score(… sha256:5f1c…)

The result depends on the text alone, so a file that was stored with the plain text compares equal once it is concealed.
"""

import hashlib
import re
from collections.abc import Collection

from graphtool.ir import Attributes, Module, Node, lookup
from graphtool.ir.dialects.annotations import EXACT, RESULT_TREE
from graphtool.ir.dialects.attributes import HOST_CALLBACKS

CALLBACK = "callback"

_DIGEST = r"sha256:[0-9a-f]{16}"
_CONCEALED = re.compile(rf"[\w<>]*\(… {_DIGEST}\)")
_ABRIDGED = re.compile(rf".{{60}}… ({_DIGEST})", re.DOTALL)
_NAME = re.compile(r"(?:\(|_FlatCallback\(callback_func=|_flat_callback\(|partial\()*+(\w+|<lambda>)(?:[(,)]|$)")
_CALLBACK_IN_JAXPR = re.compile(r"(?<=_FlatCallback\(callback_func=).*?(?=, in_tree=PyTreeDef)", re.DOTALL)
_ONLY_NAMES = re.compile(r"<function [\w.<>]+>|<[\w.<>]+ object>|<bound method [\w.<>]+ of <[\w.<>]+ object>>")


def digest(content: bytes | memoryview) -> str:
    return "sha256:" + hashlib.sha256(content).hexdigest()[:16]


def text_digest(text: str) -> str:
    return digest(text.encode(errors="backslashreplace"))


def is_concealed(text: str) -> bool:
    return text.endswith(")") and _CONCEALED.fullmatch(text) is not None


def is_digest(text: str) -> bool:
    """Whether it tells a reader no more than a name."""
    return is_concealed(text) or re.fullmatch(_DIGEST, text) is not None


def concealed(text: str) -> str:
    if is_concealed(text):
        return text
    name, abridged = _NAME.match(text), _ABRIDGED.fullmatch(text)
    return f"{name[1] if name else ''}(… {abridged[1] if abridged else text_digest(text)})"


def with_concealed(attributes: Attributes, keys: Collection[str]) -> Attributes:
    """An exact text is concealed with its readable one."""
    if not any(key in keys for key, _ in attributes):
        return attributes
    return tuple((key, concealed(text) if key.removesuffix(EXACT) in keys else text) for key, text in attributes)


def with_module_attributes_concealed(module: Module) -> Module:
    """Format strings and returned strings are meant to be read. A container's static fields may not be."""
    keys = []
    callbacks = lookup(module.attributes, HOST_CALLBACKS)
    if "_FlatCallback" in callbacks or "_flat_callback" in callbacks or _ABRIDGED.fullmatch(callbacks):
        keys.append(HOST_CALLBACKS)
    tree = lookup(module.attributes, RESULT_TREE)
    if '"' in tree.partition("<")[2]:
        keys.append(RESULT_TREE)
    return module._replace(attributes=with_concealed(module.attributes, keys))


def with_callbacks_concealed(module: Module) -> Module:
    """For a graph that was stored before format version 3."""

    def conceal(node: Node) -> Node:
        attributes = with_concealed(node.attributes, [CALLBACK])
        return node if attributes is node.attributes else node._replace(attributes=attributes)

    return with_module_attributes_concealed(module.with_nodes(conceal) if module.dialect == "jaxpr" else module)


def with_jaxprs_callbacks_concealed(text: str) -> str:
    """JAX's own text has a callback's `repr`, and that of a `partial` or a dataclass holds its values."""
    return _CALLBACK_IN_JAXPR.sub(
        lambda found: found[0] if _ONLY_NAMES.fullmatch(found[0]) else concealed(found[0]), text
    )
