// Where nodes and edges go: one row for each depth of dependency, top to bottom, on a grid.

/**
 * @typedef {{id: string, dependsOn: string[], compensates?: string | null}} Vertex
 * @typedef {{width: number, height: number}} Size A node's, in pixels.
 * @typedef {{id: string, row: number, column: number}} Cell
 * @typedef {{from: Cell, to: Cell, dashed: boolean, path: string}} Edge
 */

const GUTTER = 22;
const GAP = 22;
const MARGIN = 18;
/** Edges that share a gutter spread over this many lanes. */
const LANES = 3;
const LANE_WIDTH = 5;
/** A compensation's edge lands beside the others, so that they do not hide its dashes. */
const DASHED_OFFSET = 24;

/**
 * @param {Vertex[]} nodes An edge from a node that is not among them is left out.
 * @param {Size} size
 */
export function layout(nodes, size) {
  const layers = layered(nodes);
  const columns = Math.max(1, ...layers.map((layer) => layer.length));
  /** @type {Map<string, Cell>} */
  const cells = new Map();
  const rows = layers.map((layer, row) => place(layer, row, columns, cells));
  const taken = rows.map((row) => new Set(row.map(({ column }) => column)));

  /** @type {Edge[]} */
  const edges = nodes.flatMap((node) =>
    sources(node).flatMap((id) => {
      const from = cells.get(id);
      const to = cells.get(node.id);
      const dashed = id === node.compensates;
      return from && to ? { from, to, dashed, path: route(from, to, dashed, taken, size) } : [];
    }),
  );

  const last = corner({ row: Math.max(0, rows.length - 1), column: columns - 1 }, size);
  return { cells, rows, edges, width: last.x + size.width + MARGIN, height: last.y + size.height + MARGIN };
}

/**
 * A cell's top left, in pixels.
 * @param {{row: number, column: number}} cell
 * @param {Size} size
 */
export function corner({ row, column }, size) {
  return { x: MARGIN + column * (size.width + GUTTER), y: MARGIN + row * (size.height + GAP) };
}

/** @param {Vertex} node */
function sources({ dependsOn, compensates }) {
  return [...new Set(compensates ? [...dependsOn, compensates] : dependsOn)];
}

/**
 * Groups the nodes by the longest chain that leads to each.
 * @param {Vertex[]} nodes
 */
function layered(nodes) {
  const byId = new Map(nodes.map((node) => [node.id, node]));
  const awaited = new Set(nodes.flatMap(({ dependsOn }) => dependsOn));
  /** @type {Map<string, number>} */
  const depths = new Map();

  /** @type {(id: string) => number} */
  const depth = (id) => {
    const node = byId.get(id);
    if (node && !depths.has(id)) {
      // A compensation goes below its target, unless something waits for it: that could be the target.
      const above = awaited.has(id) ? node.dependsOn : sources(node);
      depths.set(id, 1 + Math.max(-1, ...above.map(depth)));
    }
    return depths.get(id) ?? -1;
  };

  /** @type {Vertex[][]} */
  const layers = [];
  for (const node of nodes) (layers[depth(node.id)] ??= []).push(node);
  return layers;
}

/**
 * Puts each node of a layer as nearly under its sources as its neighbours allow.
 * @param {Vertex[]} layer
 * @param {number} row
 * @param {number} columns
 * @param {Map<string, Cell>} cells Holds the rows above, and gains this one.
 */
function place(layer, row, columns, cells) {
  const wishes = layer.map((node) => {
    const above = sources(node).flatMap((id) => cells.get(id)?.column ?? []);
    const mean = above.reduce((sum, column) => sum + column, 0) / Math.max(1, above.length);
    // Compensations stand aside, so that the path of a run that succeeds reads straight down.
    return { id: node.id, wish: node.compensates ? mean + 1 : mean };
  });
  wishes.sort((a, b) => a.wish - b.wish);

  let column = -1;
  return wishes.map(({ id, wish }, index) => {
    column = Math.min(Math.max(column + 1, Math.floor(wish)), columns - layer.length + index);
    const cell = { id, row, column };
    cells.set(id, cell);
    return cell;
  });
}

/**
 * An edge goes down its source's column, or down the gutter beside it when a node is in the
 * way: passing behind that node would read as depending on it.
 * @param {Cell} from
 * @param {Cell} to
 * @param {boolean} dashed
 * @param {Set<number>[]} taken The columns in use, by row.
 * @param {Size} size
 * @returns {string}
 */
function route(from, to, dashed, taken, size) {
  // Only a compensation's edge can run upwards or along a row.
  if (from.row > to.row) return route(to, from, dashed, taken, size);
  const source = corner(from, size);
  const target = corner(to, size);
  const inset = size.width / 2 + (dashed ? DASHED_OFFSET : 0);
  const start = source.x + inset;
  const top = source.y + size.height;
  if (from.row === to.row) return `M${start} ${top}v${GAP / 2}H${target.x + inset}V${top}`;

  let lane = start;
  let path = `M${start} ${top}`;
  if (taken.slice(from.row + 1, to.row).some((row) => row.has(from.column))) {
    const gutter = to.column > from.column ? source.x + size.width + GUTTER / 2 : source.x - GUTTER / 2;
    lane = gutter + ((from.row % LANES) - 1) * LANE_WIDTH;
    path += bend(start, lane, top);
  }
  return `${path}V${target.y - GAP}${bend(lane, target.x + inset, target.y - GAP)}`;
}

/**
 * Crosses the gap between two rows.
 * @param {number} from
 * @param {number} to
 * @param {number} top
 */
function bend(from, to, top) {
  const middle = top + GAP / 2;
  return `C${from} ${middle + GAP / 4} ${to} ${middle - GAP / 4} ${to} ${top + GAP}`;
}
