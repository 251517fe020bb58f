//! C's integer arithmetic, for constant expressions.

/// A value of type `int`, `long`, or their unsigned forms.
#[derive(Clone, Copy, Debug)]
pub struct Integer {
    pub value: i128,
    bits: u32,
    signed: bool,
}

impl Integer {
    fn wrap(value: i128, bits: u32, signed: bool) -> Self {
        let unused = 128 - bits;
        let value = if signed { value << unused >> unused } else { value & ((1 << bits) - 1) };
        Self { value, bits, signed }
    }

    /// `value` in the first of `int`, `unsigned`, `long` and `unsigned long` that holds it.
    pub fn fitting(value: i128) -> Self {
        Self::first_fit(value, |_, _| true).unwrap_or(Self::wrap(value, 64, false))
    }

    fn first_fit(value: i128, allowed: impl Fn(u32, bool) -> bool) -> Option<Self> {
        let types = [(32, true), (32, false), (64, true), (64, false)].into_iter();
        types
            .filter(|&(bits, signed)| allowed(bits, signed))
            .map(|(bits, signed)| Self::wrap(value, bits, signed))
            .find(|candidate| candidate.value == value)
    }

    /// Converts to an integer type of `size` bytes, then promotes.
    pub fn cast(self, size: u64, signed: bool) -> Self {
        let narrow = Self::wrap(self.value, 8 * size.clamp(1, 8) as u32, signed);
        if narrow.bits < 32 { Self::fitting(narrow.value) } else { narrow }
    }

    /// Reads a number such as `0x1Fu`, or a character such as `'a'`.
    pub fn literal(text: &str) -> Option<Self> {
        if let Some(quoted) = text.strip_prefix('\'') {
            return character(quoted.strip_suffix('\'')?).map(Self::fitting);
        }
        let text = text.to_ascii_lowercase().replace('\'', "");
        let number = text.trim_end_matches(['u', 'l']);
        let suffix = &text[number.len()..];
        let (radix, digits) = match number.as_bytes() {
            [b'0', b'x', ..] => (16, &number[2..]),
            [b'0', b'b', ..] => (2, &number[2..]),
            [b'0', ..] => (8, number),
            _ => (10, number),
        };
        let value = i128::from(u64::from_str_radix(digits, radix).ok()?);
        Self::first_fit(value, |bits, signed| {
            let sign_fits = if suffix.contains('u') { !signed } else { signed || radix != 10 || bits == 64 };
            sign_fits && (bits == 64 || !suffix.contains('l'))
        })
    }

    pub fn unary(self, operator: &str) -> Self {
        match operator {
            "-" => Self::wrap(-self.value, self.bits, self.signed),
            "~" => Self::wrap(!self.value, self.bits, self.signed),
            "!" => Self::fitting((self.value == 0).into()),
            _ => self,
        }
    }

    /// `None` for a division by zero or a shift out of range.
    pub fn binary(self, operator: &str, other: Self) -> Option<Self> {
        if let "<<" | ">>" = operator {
            let count = u32::try_from(other.value).ok().filter(|&count| count < self.bits)?;
            let value = if operator == "<<" { self.value << count } else { self.value >> count };
            return Some(Self::wrap(value, self.bits, self.signed));
        }
        let bits = self.bits.max(other.bits);
        let signed = [self, other].iter().all(|operand| operand.signed || operand.bits < bits);
        let [a, b] = [self, other].map(|operand| Self::wrap(operand.value, bits, signed).value);
        let number = |value| Some(Self::wrap(value, bits, signed));
        let truth = |value: bool| Some(Self::fitting(value.into()));
        match operator {
            "+" => number(a + b),
            "-" => number(a - b),
            "*" => number(a.wrapping_mul(b)),
            "/" => number(a.checked_div(b)?),
            "%" => number(a.checked_rem(b)?),
            "&" => number(a & b),
            "|" => number(a | b),
            "^" => number(a ^ b),
            "<" => truth(a < b),
            ">" => truth(a > b),
            "<=" => truth(a <= b),
            ">=" => truth(a >= b),
            "==" => truth(a == b),
            "!=" => truth(a != b),
            "&&" => truth(a != 0 && b != 0),
            "||" => truth(a != 0 || b != 0),
            _ => None,
        }
    }
}

fn character(text: &str) -> Option<i128> {
    let byte = match text.as_bytes() {
        [b'\\', b'n'] => b'\n',
        [b'\\', b'r'] => b'\r',
        [b'\\', b't'] => b'\t',
        [b'\\', quoted @ (b'\\' | b'\'' | b'"')] => *quoted,
        [b'\\', b'x', ..] => u8::from_str_radix(&text[2..], 16).ok()?,
        [b'\\', ..] => u8::from_str_radix(&text[1..], 8).ok()?,
        // Four-character codes such as 'RIFF' are big-endian.
        bytes @ ([_] | [_, _] | [_, _, _] | [_, _, _, _]) if text.is_ascii() && !text.contains('\\') => {
            return Some(bytes.iter().fold(0, |value, &byte| value << 8 | i128::from(byte)));
        }
        _ => return None,
    };
    Some(byte.cast_signed().into())
}
