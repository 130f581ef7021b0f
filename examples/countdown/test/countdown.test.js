import assert from "node:assert/strict";
import test from "node:test";

import { remaining } from "../countdown.js";

test("subtracts what was spent", () => {
  assert.equal(remaining("2h", "1h", "15m"), "45 minutes");
});

test("never goes below nothing", () => {
  assert.equal(remaining("10s", "1m"), "none");
});
