"""Finds out whether something can be pickled, so that an error can name it."""

import io
import pickle


def require_picklable(item: object, name: str, besides: tuple[type, ...]) -> None:
    """Raise `PicklingError` if neither pickle nor cloudpickle, which pools of workers use, can write an item.

    Objects of the types `besides` are passed over. A lambda passes, and pickle's own error then names it.
    """
    import cloudpickle

    for kind in pickle.Pickler, cloudpickle.Pickler:

        class Trial(kind):  # type: ignore[misc, valid-type]
            def persistent_id(self, part: object) -> int | None:
                return 0 if isinstance(part, besides) else None

        try:
            Trial(io.BytesIO()).dump(item)
            return
        except Exception as error:  # Pickling runs the item's own code, which may raise anything.
            failure = error
    raise pickle.PicklingError(f"{name} cannot be pickled: {failure}") from failure
