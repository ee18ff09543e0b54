"""Cache results in the object that they belong to.

`functools.lru_cache` would keep the instance alive, or on a bound method make a reference cycle, which holds
large arrays until the garbage collector's next full pass.
"""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, TypeVar, cast

Method = TypeVar("Method", bound=Callable[..., Any])
T = TypeVar("T")


def keep_latest(cache: dict[Hashable, T], key: Hashable, value: T, size: int) -> T:
    """Store a value as the newest, and drop the oldest beyond `size`. Threads may share the cache."""
    cache.pop(key, None)
    cache[key] = value
    for oldest in [*cache][:-size] if len(cache) > size else ():
        cache.pop(oldest, None)
    return value


def cached_method(size: int) -> Callable[[Method], Method]:
    """The oldest results go first. Arguments are positional, and the caller must not change a result."""

    def decorate(method: Method) -> Method:
        name = f"_results_of_{method.__name__}"

        @wraps(method)
        def cached(self: object, *arguments: object) -> object:
            results = vars(self).setdefault(name, {})
            if (result := results.get(arguments, results)) is results:
                return keep_latest(results, arguments, method(self, *arguments), size)
            return result

        return cast(Method, cached)

    return decorate
