"""One ray or point as a direct call: a kernel checks its arguments, and runs it as a batch of one."""

from jostle.collision.queries.records import QueryBatch, QueryHit
from jostle.native import LazyKernel, Record, Ref, address_of, copy_record, kernel
from jostle.state.edit.arguments import accepts, number_of, vector_of
from jostle.state.storage.editor import OUT_OF_RANGE, Editor, Parameter


class SingleQuery(Record):
    """A batch of one query, with the kernel that answers it."""

    batch: Ref[QueryBatch]
    answer: LazyKernel


@kernel
def ask_one(
    editor: Editor,
    query: SingleQuery,
    hit: QueryHit,
    origin: Parameter,
    direction: Parameter,
    limit: Parameter,
) -> int:
    """Give the hit of one query."""
    if not (accepts(editor, origin, 1) and accepts(editor, direction, 1) and accepts(editor, limit, 1)):
        return OUT_OF_RANGE
    batch = query.batch
    batch.origins[0], batch.directions[0] = vector_of(origin, 0), vector_of(direction, 0)
    batch.limits[0] = number_of(limit, 0)
    query.answer.call(address_of(batch))
    copy_record(hit, batch.hits[0])
    return 0
