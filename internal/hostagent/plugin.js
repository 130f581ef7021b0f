// MARKER
import { execFileSync } from "node:child_process"
import { resolve } from "node:path"

const [program, ...args] = HOOK

// A throw stops the command, so it never runs on the host because cordon failed.
const ask = (event) => {
  const printed = execFileSync(program, args, { input: JSON.stringify(event), encoding: "utf8", maxBuffer: 1 << 26 })
  return printed ? JSON.parse(printed).hookSpecificOutput : {}
}

export const Cordon = async ({ directory }) => {
  const notes = new Map()
  return {
    config: async (config) => {
      config.mcp = { cordon: { type: "local", command: [program, "mcp"] }, ...config.mcp }
    },
    "tool.execute.before": async ({ tool, callID }, { args: input }) => {
      if (tool !== "bash") return
      const reply = ask({ hook_event_name: "PreToolUse", cwd: resolve(directory, input.workdir ?? "."), tool_input: input })
      if (reply.permissionDecision === "deny") throw new Error(reply.permissionDecisionReason)
      if (reply.additionalContext) notes.set(callID, reply.additionalContext)
      Object.assign(input, reply.updatedInput)
    },
    "tool.execute.after": async ({ callID }, result) => {
      if (notes.has(callID)) result.output += "\n" + notes.get(callID)
      notes.delete(callID)
    },
  }
}
