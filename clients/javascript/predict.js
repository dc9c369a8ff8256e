// Evaluates a polynomial, linear or harmonic fit from the `local` of its result: see docs/protocol.md.

const dot = (a, b) => a.reduce((sum, value, i) => sum + value * b[i], 0);

// cos and sin of each wave at x.
function waves(local, x) {
  return local.waves.flatMap(([period, harmonic]) => {
    const angle = (2 * Math.PI * harmonic * (x % period)) / period;
    return [Math.cos(angle), Math.sin(angle)];
  });
}

// The terms that `local.coef` multiplies.
function terms(local, x) {
  if (local.kind !== "terms" && local.kind !== "harmonic") {
    throw new Error(`can't evaluate a fit of the kind "${local.kind}"`);
  }
  if (x.length !== local.center.length) {
    throw new Error(`the fit takes ${local.center.length} inputs, not ${x.length}`);
  }
  const [first, ...others] = x.map((value, i) => value - local.center[i]);
  if (local.kind === "harmonic") {
    others.push(...waves(local, x[0]).map((value, i) => value - local.wave_center[i]));
  }
  const powers = Array.from({ length: local.degree + 1 }, (_, power) => first ** power);
  return [...powers, ...others];
}

// The value at x, which lists the inputs, and its standard error: null where the spread is unknown.
export function predict(local, x) {
  const phi = terms(local, x);
  const stderr = local.root ? Math.hypot(...local.root.map((row) => dot(row, phi))) : null;
  return { value: dot(local.coef, phi), stderr };
}
