// A sketch is a list of strokes, and a stroke a list of [x, y] points from 0 to SIDE.

export const SIDE = 1000;

export const toPoint = (...coordinates) =>
  coordinates.map((value) => Math.round(10 * Math.min(Math.max(value, 0), SIDE)) / 10);

export const distance = ([ax, ay], [bx, by]) => Math.hypot(bx - ax, by - ay);

const between = ([ax, ay], [bx, by], t) => toPoint(ax + t * (bx - ax), ay + t * (by - ay));

/** The first point is given twice, so that a dot shows. */
export const toPath = (sketch) => sketch.map((stroke) => `M${stroke[0]}L${stroke.join(" ")}`).join("");

const GENTLE_TURN = Math.PI / 4;
const CURVE_STEP = 8;

/** The direction in which a curve passes through b, or null at a corner or an end. */
function tangent(a, b, c) {
  if (!a || !c) return null;
  const heading = (from, to) => Math.atan2(to[1] - from[1], to[0] - from[0]);
  return Math.cos(heading(a, b) - heading(b, c)) > Math.cos(GENTLE_TURN) ? heading(a, c) : null;
}

/** A fast hand leaves its points far apart. This joins them by curves, and keeps corners sharp. */
export const smoothed = (stroke) =>
  stroke.flatMap((to, index) => {
    if (!index) return [to];
    const from = stroke[index - 1];
    const length = distance(from, to);
    const handle = ([x, y], angle, reach) =>
      angle === null ? [x, y] : [x + reach * Math.cos(angle), y + reach * Math.sin(angle)];
    const leaving = handle(from, tangent(stroke[index - 2], from, to), length / 3);
    const arriving = handle(to, tangent(from, to, stroke[index + 1]), -length / 3);
    const steps = Math.ceil(length / CURVE_STEP);
    return Array.from({ length: steps }, (_, step) => bezier([from, leaving, arriving, to], (step + 1) / steps));
  });

const bezier = (points, t) =>
  points.length === 1 ? points[0] : bezier(points.slice(1).map((next, i) => between(points[i], next, t)), t);

/** The parts of a stroke on the paper. Beyond it, the points have all been held at its edge. */
export function onPaper(stroke) {
  const atEdge = (point) => point.some((value) => value === 0 || value === SIDE);
  const pieces = [];
  stroke.forEach((point, index) => {
    if (!index || (atEdge(point) && atEdge(stroke[index - 1]))) pieces.push([]);
    pieces.at(-1).push(point);
  });
  return pieces.filter((piece) => !piece.every(atEdge));
}

/** Where the line from a to b enters and leaves the disc, in shares of its length; or null. */
function crossing(a, b, centre, radius) {
  const length = distance(a, b);
  if (!length) return distance(a, centre) < radius ? [0, 1] : null;
  const along = ((centre[0] - a[0]) * (b[0] - a[0]) + (centre[1] - a[1]) * (b[1] - a[1])) / length;
  const half = Math.sqrt(radius ** 2 - distance(a, centre) ** 2 + along ** 2);
  const [enters, leaves] = [(along - half) / length, (along + half) / length];
  return enters < 1 && leaves > 0 ? [enters, leaves] : null;
}

function outsideDisc(stroke, centre, radius) {
  const pieces = [[]];
  let cut = false;
  stroke.forEach((point, index) => {
    const previous = stroke[index - 1] ?? point;
    const hit = crossing(previous, point, centre, radius);
    if (!hit) return pieces.at(-1).push(point);
    cut = true;
    if (hit[0] > 0) pieces.at(-1).push(between(previous, point, hit[0]));
    pieces.push(hit[1] < 1 ? [between(previous, point, hit[1]), point] : []);
  });
  // A crumb at the eraser's rim would count as a dot.
  const isCrumb = (piece) => piece.every((point) => distance(point, centre) < radius + 3);
  return cut ? pieces.filter((piece) => !isCrumb(piece)) : [stroke];
}

/** What an eraser leaves on its way between two points: the same list, if it touched nothing. */
export function erased(sketch, from, to, radius) {
  const steps = Math.ceil((3 * distance(from, to)) / radius) || 1;
  let left = sketch;
  for (let step = 1; step <= steps; step++) {
    left = left.flatMap((stroke) => outsideDisc(stroke, between(from, to, step / steps), radius));
  }
  const same = left.length === sketch.length && left.every((stroke, i) => stroke === sketch[i]);
  return same ? sketch : left;
}
