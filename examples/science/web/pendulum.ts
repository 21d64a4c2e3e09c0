const GRAVITY = 9.80665; // m/s²

/** Returns the seconds of one full swing, by the arithmetic-geometric mean: another method than the Python model's. */
export function period(metres: number, degrees: number): number {
  let [a, b] = [1, Math.cos((degrees * Math.PI) / 360)];
  while (a - b > 1e-15) [a, b] = [(a + b) / 2, Math.sqrt(a * b)];
  return (2 * Math.PI * Math.sqrt(metres / GRAVITY)) / a;
}
