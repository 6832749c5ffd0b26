// The postStart hook: node apply-config.mjs ROOT
//
// A hook that fails has its container killed, so this one only says what went wrong.

import { applyConfig } from "./config.mjs";
import { attempt } from "./volume.mjs";

attempt("write the config", () => applyConfig(process.argv[2]));
