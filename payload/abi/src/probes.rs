//! What generated trampolines and the payload's routines expect of each other.

/// The payload's entry points, in the order of its table. The probes preserve every register and the flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Routine {
    /// Called with a record kind pushed, which it pops. Records it with the stack pointer above that.
    Enter,
    /// `Enter`, and marks the return address so that the functions this one jumps to report their return.
    EnterAndMark,
    /// Jumped to in place of `ret`.
    Return,
    /// `Return`, but records only if the return address is marked.
    ReturnIfMarked,
    /// Jumped to with a target pushed. Goes there so that the target returns through the payload.
    Anchor,
    /// `Anchor` if the return address is marked; otherwise a plain jump.
    AnchorIfMarked,
    /// Called at a function's entry. Puts back the real return address, and marks it.
    Unanchor,
    /// Called below the red zone with a value and then a [`Callout`] pushed.
    Callout,
    /// Jumped to in place of `_dl_find_object`, with the address of the real one as a third argument.
    FindObject,
    /// The same for `dl_iterate_phdr`.
    IterateModules,
    /// Jumped to with a target and then a script pushed. `Anchor`, with that script run at the return.
    AnchorWithScript,

    // The rest are called by scripts, as the `scripts` module says. An answer is in rax.
    Service,
    /// The service of that name, but quick if there is nothing to do.
    OpenGuard,
    /// Writes a `Values` that has no blobs.
    RecordValues,
    Mark,
    IsMarked,
    /// Notes that this call's return is wanted, where most calls' are not.
    Expect,
    /// Answers whether it is, and forgets it.
    IsExpected,
    /// Answers 1 unless the function returns to an anchor, which will record a return too.
    IsLastReturn,
    /// No routine, but the counters for `every`.
    Counters,
}

impl Routine {
    pub const COUNT: usize = Self::Counters as usize + 1;
}

/// Why a trampoline calls into the payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u64)]
pub enum Callout {
    /// The loader has changed its list of modules.
    Loader,
    /// An unwinder is about to land. The value is the place of the landing address on the new stack.
    Unwind,
    /// `longjmp` is about to load the value into the stack pointer.
    LongJump,
    /// A system call is next. If the payload makes it itself, it returns [`SKIP_SYSTEM_CALL`] bytes later.
    SystemCall,
}

pub const RED_ZONE: u8 = 128;

/// The distance between a system call callout's two continuations: the size of a short jump.
pub const SKIP_SYSTEM_CALL: u64 = 2;

/// The system calls that the payload must see.
pub mod system_call {
    pub const RT_SIGACTION: u32 = 13;
    /// Watched only if a rule may read memory.
    pub const RT_SIGPROCMASK: u32 = 14;
    pub const CLONE: u32 = 56;
    pub const VFORK: u32 = 58;
    pub const EXECVE: u32 = 59;
    pub const EXIT: u32 = 60;
    pub const EXIT_GROUP: u32 = 231;
    pub const EXECVEAT: u32 = 322;
    pub const CLONE3: u32 = 435;

    pub const WATCHED: [u32; 8] = [RT_SIGACTION, CLONE, VFORK, EXECVE, EXIT, EXIT_GROUP, EXECVEAT, CLONE3];
}
