// The JSON in the page, as far as the script uses it. This file is for the type checker only.

/**
 * @typedef {{name: string, domain: string}} Name
 * @typedef {Record<string, unknown>} Values
 * @typedef {'slow' | 'good' | 'fast'} FrameType
 * @typedef {number | string} Exact A number, or its digits if a double cannot hold it.
 * @typedef {{start_ns: number, duration_ns: number, tid: number, values: Values}} Call
 * @typedef {{name: string, total_ns: number, self_ns: number}} Spent
 * @typedef {{total_ns: number, functions: Spent[], stacks: (Spent & {depth: number})[]}} CallTree
 * @typedef {{title: string, frames: number, tasks: CallTree, samples: CallTree}} Breakdown
 * @typedef {Name & {extra_ns: number, typical_ns: number, detail: string, calls: (Call & {name: string})[]}} Cause
 * @typedef {Call & {frame: number, frame_type: FrameType, extra_ns: number, unexplained_ns: number,
 *     causes: Cause[]}} ExplainedFrame
 * @typedef {Record<FrameType, number>} Split
 * @typedef {{p50_ns: number, p99_ns: number, max_ns: number, total_ns: number}} Times
 * @typedef {Name & Split & Times & {count: number, fps: number, low_1_percent_fps: number,
 *     low_0_1_percent_fps: number, verdict: string, slowest: ExplainedFrame[],
 *     histogram: (Split & {from_ns: number, to_ns: number})[]}} FramesReport
 * @typedef {Name & Times & {calls: number, self_ns: number, distorted: boolean, slowest: Call[]}} FunctionReport
 */

/**
 * @typedef {object} RunReport
 * @property {string[]} command
 * @property {number} start_ns
 * @property {FramesReport[]} frames
 * @property {FunctionReport[]} functions
 * @property {{name: string, module: string, running_ns: number, blocked_ns: number, total_ns: number}[]} sampled
 * @property {(Name & Times & {key: string, value: unknown, calls: number})[]} groups
 * @property {Breakdown} breakdown
 * @property {(Name & {x: Exact[], y: Exact[]})[]} histograms
 * @property {(Name & {updates: number, min: Exact, max: Exact, last: Exact})[]} counters
 * @property {(Name & {count: number})[]} markers
 * @property {{scope: string, pid?: number, tid?: number, values: Values}[]} metadata
 * @property {{function: string, module: string, reason: string}[]} skipped
 * @property {{pid: number, program: string, reason: string}[]} untraced
 * @property {string[]} notes
 */

/**
 * @typedef {object} PackedTimeline
 * @property {string} durations
 * @property {string} types
 * @property {number} first_number
 * @property {?string} numbers
 * @property {number} stride
 * @property {[ExplainedFrame, Breakdown][]} explained
 * @property {[FrameType, Breakdown][]} by_type
 */

/** @typedef {{report: RunReport, headline: string, timelines: PackedTimeline[]}} PageData */
