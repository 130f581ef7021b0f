import ms from "ms";

// remaining says how much of a budget such as "2h" is left after the spans already spent.
export function remaining(budget, ...spent) {
  const left = spent.reduce((total, span) => total - ms(span), ms(budget));
  return left > 0 ? ms(left, { long: true }) : "none";
}
