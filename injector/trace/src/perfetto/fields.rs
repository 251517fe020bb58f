//! Field numbers of the Perfetto messages in use, and of our private additions to `TracePacket`.

use super::wire::Field;

/// The only field of a file.
pub const PACKET: Field = 1;

pub mod packet {
    use super::Field;
    pub const PROCESS_TREE: Field = 2;
    pub const CLOCK_SNAPSHOT: Field = 6;
    pub const TIMESTAMP: Field = 8;
    pub const SEQUENCE: Field = 10;
    pub const EVENT: Field = 11;
    pub const INTERNED: Field = 12;
    pub const FLAGS: Field = 13;
    pub const STATS: Field = 35;
    pub const DEFLATED: Field = 50;
    pub const CLOCK: Field = 58;
    pub const DEFAULTS: Field = 59;
    pub const TRACK: Field = 60;
    pub const SAMPLE: Field = 66;

    pub const FLAG_STATE_CLEARED: u64 = 1;
}

/// Beyond Perfetto's own fields and its range for extensions, and still two bytes a tag.
pub mod private {
    use super::Field;
    pub const MAGIC: Field = 2047;
    pub const VERSION: Field = 2046;
    pub const RECORD: Field = 2045;
    pub const IN_CHILDREN: Field = 2044;
    pub const RECURSIVE: Field = 2043;
    pub const KIND: Field = 2042;
    pub const THREAD: Field = 2041;
    pub const PROCESS: Field = 2040;
    pub const LABEL: Field = 2039;
    pub const WIDE_INTEGER: Field = 2038;
    pub const WEIGHT: Field = 2037;
}

/// What an event on the shared sequence is. One without a kind is only there to be looked at.
pub mod kind {
    pub const THREAD_TASK: u64 = 1;
    pub const FIBER_TASK: u64 = 2;
    pub const PAIRED_TASK: u64 = 3;
    pub const FRAME: u64 = 4;
    pub const MARKER: u64 = 5;
    pub const METADATA: u64 = 6;
    pub const COUNTER: u64 = 7;
}

pub mod event {
    use super::Field;
    pub const CATEGORY_ID: Field = 3;
    pub const ANNOTATION: Field = 4;
    pub const TYPE: Field = 9;
    pub const NAME_ID: Field = 10;
    pub const TRACK: Field = 11;
    pub const CATEGORY: Field = 22;
    pub const NAME: Field = 23;
    pub const INTEGER: Field = 30;
    pub const REAL: Field = 44;

    pub const BEGIN: u64 = 1;
    pub const END: u64 = 2;
    pub const INSTANT: u64 = 3;
    pub const COUNTER: u64 = 4;
}

pub mod annotation {
    use super::Field;
    pub const NAME_ID: Field = 1;
    pub const BOOL: Field = 2;
    pub const UNSIGNED: Field = 3;
    pub const SIGNED: Field = 4;
    pub const REAL: Field = 5;
    pub const TEXT: Field = 6;
    pub const POINTER: Field = 7;
    pub const ELEMENT: Field = 12;
}

pub mod interned {
    use super::Field;
    pub const CATEGORY: Field = 1;
    pub const EVENT_NAME: Field = 2;
    pub const ANNOTATION_NAME: Field = 3;
    pub const FUNCTION_NAME: Field = 5;
    pub const FRAME: Field = 6;
    pub const CALL_STACK: Field = 7;
    pub const MAPPING_PATH: Field = 17;
    pub const MAPPING: Field = 19;
    pub const ENTRY_ID: Field = 1;
    pub const ENTRY_TEXT: Field = 2;
}

/// `PerfSample`, and the interned messages that it refers to.
pub mod sample {
    use super::Field;
    pub const PID: Field = 2;
    pub const TID: Field = 3;
    pub const CALL_STACK_ID: Field = 4;
    pub const CPU_MODE: Field = 5;
    pub const CLOCK_TOTAL: Field = 6;
    pub const STACK_FRAME_ID: Field = 2;
    pub const FRAME_NAME_ID: Field = 2;
    pub const FRAME_MAPPING_ID: Field = 3;
    pub const MAPPING_PATH_ID: Field = 7;

    pub const MODE_USER: u64 = 2;
}

pub mod clock {
    use super::Field;
    pub const SNAPSHOT_CLOCK: Field = 1;
    pub const ID: Field = 1;
    pub const TIMESTAMP: Field = 2;
    pub const IS_INCREMENTAL: Field = 3;

    pub const BOOT_TIME: u64 = 6;
    /// The first id that is private to a sequence.
    pub const DELTAS: u64 = 64;
}

pub mod defaults {
    use super::Field;
    pub const CLOCK: Field = 58;
    pub const EVENT: Field = 11;
    pub const EVENT_TRACK: Field = 11;
}

pub mod track {
    use super::Field;
    pub const UUID: Field = 1;
    pub const NAME: Field = 2;
    pub const PROCESS: Field = 3;
    pub const THREAD: Field = 4;
    pub const PARENT: Field = 5;
    pub const COUNTER: Field = 8;
    pub const PID: Field = 1;
    pub const TID: Field = 2;
    pub const THREAD_NAME: Field = 5;
    pub const PROCESS_NAME: Field = 6;
    pub const COUNTER_UNIT: Field = 3;

    pub const UNIT_NONE: u64 = 0;
    pub const UNIT_NANOSECONDS: u64 = 1;
}

pub mod process_tree {
    use super::Field;
    pub const PROCESS: Field = 1;
    pub const PID: Field = 1;
    pub const COMMAND_LINE: Field = 3;
}

pub mod stats {
    use super::Field;
    pub const BUFFER: Field = 1;
    pub const WRITER_LOSS: Field = 19;
}
