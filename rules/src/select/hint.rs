//! Finds a piece of a pattern that mangling leaves as it is.

use super::tokens::Token;

/// Words that demanglers print although the symbol spells them with a code.
const CODED_WORDS: &str = "std allocator basic_string basic_string_view basic_istream basic_ostream \
    basic_iostream wstring wstring_view wistream wostream wiostream wifstream wofstream wfstream wistringstream \
    wostringstream wstringstream char_traits __cxx11 __1 operator new delete co_await (anonymous namespace) lambda \
    string istream ostream iostream closure shim vtable reify unnamed type default arg auto decltype nullptr literal \
    non virtual covariant return thunk to offset TLS thread local init initialization wrapper routine function for \
    transaction clone guard variable \
    void bool wchar_t char8_t char16_t char32_t signed unsigned short int long float double __int128 __float128 \
    const volatile restrict true false ull \
    i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize f16 f32 f64 f128 str mut dyn impl as fn unsafe extern";

/// Shorter words turn up in too many symbols to be worth preferring.
const SELECTIVE_LENGTH: usize = 4;

/// The function's own name is rarer than its scopes, so later words are preferred.
pub fn literal_hint<'a>(name: &[Token<'a>], is_glob: bool) -> Option<&'a str> {
    let is_coded = |word: &str| {
        // Beside a wildcard, a word may be any part of a longer one.
        if is_glob { CODED_WORDS.contains(word) } else { CODED_WORDS.split(' ').any(|coded| coded == word) }
    };
    let mut depth = 0;
    let outside_brackets =
        name.iter().take_while(|&&token| token != Token::Word("operator")).filter(|token| {
            depth += token.nesting();
            depth == 0
        });
    let words: Vec<&str> = outside_brackets
        .filter_map(|token| if let Token::Word(word) = token { Some(*word) } else { None })
        .filter(|word| word.is_ascii() && word.starts_with(|c: char| c.is_alphabetic() || c == '_'))
        .filter(|word| !is_coded(word))
        .collect();
    words.into_iter().max_by_key(|word| word.len().min(SELECTIVE_LENGTH))
}
