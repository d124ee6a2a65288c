"""The numeric variables that a server has, with their engineering units."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from asyncua import ua
from asyncua.ua.attribute_ids import AttributeIds
from asyncua.ua.object_ids import ObjectIds
from asyncua.ua.status_codes import StatusCodes

from monitor.ingest.opcua.changes import value_of
from monitor.ingest.opcua.nodes import address_of, node_id
from monitor.ingest.opcua.polling import read_values
from monitor.ingest.opcua.session import Session

MAX_NODES = 300_000
MAX_DEPTH = 50
_NUMBERS = {
    *range(ObjectIds.Boolean, ObjectIds.Double + 1),
    *(ObjectIds.Number, ObjectIds.Integer, ObjectIds.UInteger),
}


@dataclass(slots=True)
class Variable:
    path: tuple[str, ...]  # of browse names
    address: str
    unit: str = ""
    description: str = ""
    boolean: bool = False


async def find_variables(session: Session, under: str | None = None) -> list[Variable]:
    """Below Objects, or the node `under`. Raises ValueError for one that is unknown or holds too much."""
    namespaces = await session.client.get_namespace_array()
    root = node_id(under, namespaces) if under else session.client.nodes.objects.nodeid
    paths, units = await _walk(session, root)
    variables = {
        node: Variable(paths[node], address_of(node, namespaces), boolean=boolean)
        for node, boolean in (await _numeric(session, list(paths))).items()
    }
    described = await _read(session, list(variables), AttributeIds.Description)
    for variable, description in zip(variables.values(), described, strict=True):
        variable.description = getattr(description, "Text", None) or ""
    owners = [node for node in variables if node in units]
    for node, unit in zip(owners, await _read(session, [units[node] for node in owners]), strict=True):
        text = unit.DisplayName.Text if isinstance(unit, ua.EUInformation) else unit
        variables[node].unit = text if isinstance(text, str) else ""
    return list(variables.values())


async def _walk(
    session: Session, root: ua.NodeId
) -> tuple[dict[ua.NodeId, tuple[str, ...]], dict[ua.NodeId, ua.NodeId]]:
    """Each variable's shortest path, and the property that holds its unit."""
    paths: dict[ua.NodeId, tuple[str, ...]] = {root: ()}
    variables, units, level = {}, {}, [root]
    while level:
        parents, level = level, []
        families = await session.in_chunks(parents, partial(_children, session))
        for parent, children in zip(parents, families, strict=True):
            for child in children:
                name, far = child.BrowseName.Name or "", child.NodeId
                node = ua.NodeId(far.Identifier, far.NamespaceIndex)
                if name == "EngineeringUnits":
                    units[parent] = node
                elif node not in paths and _of_the_plant(child, parent in variables):
                    paths[node] = (*paths[parent], name)
                    level.append(node)
                    if child.NodeClass == ua.NodeClass.Variable:
                        variables[node] = paths[node]
        if len(paths) > MAX_NODES or (level and len(paths[level[0]]) > MAX_DEPTH):
            raise ValueError(
                f"the server is past the limit of {MAX_NODES:,} nodes or {MAX_DEPTH} levels: "
                "name a folder with --under"
            )
    return variables, units


def _of_the_plant(child: ua.ReferenceDescription, within_variable: bool) -> bool:
    """Namespace 0 is the server's own, and gateways begin their own folders' names with an underscore."""
    elsewhere = isinstance(child.NodeId, ua.ExpandedNodeId) and child.NodeId.ServerIndex
    if elsewhere or not child.NodeId.NamespaceIndex:
        return False
    if child.NodeClass == ua.NodeClass.Object:
        return not within_variable and not (child.BrowseName.Name or "").startswith("_")
    return bool(child.ReferenceTypeId != ua.NodeId(ua.Int32(ObjectIds.HasProperty)))


async def _children(session: Session, parents: list[ua.NodeId]) -> list[list[ua.ReferenceDescription]]:
    wanted = [
        ua.BrowseDescription(
            NodeId=parent,
            ReferenceTypeId=ua.NodeId(ua.Int32(ObjectIds.HierarchicalReferences)),
            IncludeSubtypes=True,
            NodeClassMask=ua.NodeClass.Object | ua.NodeClass.Variable,
            ResultMask=ua.BrowseResultMask.All,
        )
        for parent in parents
    ]
    results = await session.client.uaclient.browse(ua.BrowseParameters(NodesToBrowse=wanted))
    families = [await _rest(session, result) for result in results]
    for at, result in enumerate(results):
        # A server keeps its place in only a few long lists at once.
        if result.StatusCode.value == StatusCodes.BadNoContinuationPoints and len(parents) > 1:
            families[at] = (await _children(session, [parents[at]]))[0]
    return families


async def _rest(session: Session, result: ua.BrowseResult) -> list[ua.ReferenceDescription]:
    children = list(result.References or ())
    while result.ContinuationPoint and len(children) <= MAX_NODES:
        more = ua.BrowseNextParameters(False, [result.ContinuationPoint])
        result = (await session.client.uaclient.browse_next(more))[0]
        result.StatusCode.check()
        children += result.References or ()
    return children


async def _numeric(session: Session, nodes: list[ua.NodeId]) -> dict[ua.NodeId, bool]:
    """Whether each is a boolean. The type decides where it can, so a meter that is down is still found."""
    ranks = await _read(session, nodes, AttributeIds.ValueRank)
    nodes = [node for node, rank in zip(nodes, ranks, strict=True) if rank is None or rank < 0]
    types = await _read(session, nodes, AttributeIds.DataType)
    found = {
        node: kind.Identifier == ObjectIds.Boolean
        for node, kind in zip(nodes, types, strict=True)
        if kind and not kind.NamespaceIndex and kind.Identifier in _NUMBERS
    }
    unclear = [node for node in nodes if node not in found]
    for node, value in zip(unclear, await _read(session, unclear), strict=True):
        if isinstance(value, int | float):
            found[node] = isinstance(value, bool)
    return {node: found[node] for node in nodes if node in found}


async def _read(
    session: Session, nodes: list[ua.NodeId], attribute: AttributeIds = AttributeIds.Value
) -> list[Any]:
    return [value_of(data) for data in await read_values(session, nodes, attribute)]
