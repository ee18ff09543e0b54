"""Cache a method's results in its instance.

`functools.lru_cache` would keep the instance alive, or on a bound method make a reference cycle, which holds
large arrays until the garbage collector's next full pass.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

Method = TypeVar("Method", bound=Callable[..., Any])


def cached_method(size: int) -> Callable[[Method], Method]:
    """The oldest results go first. Arguments are positional, and the caller must not change a result."""

    def decorate(method: Method) -> Method:
        name = f"_results_of_{method.__name__}"

        @wraps(method)
        def cached(self: object, *arguments: object) -> object:
            results = vars(self).setdefault(name, {})
            if (result := results.get(arguments, results)) is results:
                result = results[arguments] = method(self, *arguments)
                for oldest in [*results][:-size] if len(results) > size else ():
                    results.pop(oldest, None)
            return result

        return cast(Method, cached)

    return decorate
