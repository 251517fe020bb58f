//! The keys whose value is one of a few words.

/// An enum that rules files spell with words.
pub(crate) trait Keyword: Copy + 'static {
    const WORDS: &'static [(&'static str, Self)];
}

macro_rules! keywords {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $word:literal),+ $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name {
            $($(#[$variant_doc])* $variant),+
        }

        impl Keyword for $name {
            const WORDS: &'static [(&'static str, Self)] = &[$(($word, Self::$variant)),+];
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(match self {
                    $(Self::$variant => $word),+
                })
            }
        }
    };
}

keywords! {
    /// When, during a call, something is read or recorded.
    Moment { Entry = "entry", Exit = "exit" }
}

keywords! {
    /// Whose events bound a frame.
    Pairing { Thread = "thread", Process = "process" }
}

keywords! {
    MarkerScope { Thread = "thread", Process = "process", Global = "global" }
}

keywords! {
    MetadataScope {
        Marker = "marker",
        Task = "task",
        Frame = "frame",
        Thread = "thread",
        Process = "process",
        Global = "global",
    }
}

keywords! {
    Action { Pause = "pause", Resume = "resume" }
}

keywords! {
    /// The `type` of a capture.
    CaptureType {
        U64 = "u64",
        S64 = "s64",
        U32 = "u32",
        S32 = "s32",
        U16 = "u16",
        S16 = "s16",
        U8 = "u8",
        S8 = "s8",
        Float = "float",
        Double = "double",
        Bool = "bool",
        Pointer = "pointer",
        String = "string",
        WideString = "wstring",
        Bytes = "bytes",
    }
}
