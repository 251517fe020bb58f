//! Keeps text from a traced program from commanding the terminal.

use std::fmt::{self, Write};

/// Displays text on one line, with control characters spelt out as in Rust.
pub fn printable(text: &str) -> impl fmt::Display {
    Printable(text)
}

struct Printable<'a>(&'a str);

impl fmt::Display for Printable<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.chars().try_for_each(|character| {
            if character.is_control() || rearranges_text(character) {
                character.escape_default().fmt(out)
            } else {
                out.write_char(character)
            }
        })
    }
}

/// Unicode's line separators and its controls of writing direction.
fn rearranges_text(character: char) -> bool {
    matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spells_out_controls_and_keeps_the_rest() {
        let shown = printable("é<\"a\">\x1b[2J\n\u{9b}\u{202e}").to_string();
        assert_eq!(shown, r#"é<"a">\u{1b}[2J\n\u{9b}\u{202e}"#);
    }
}
