//! Finds the end of a JSON string, and undoes its escapes, a block of bytes at a time.
//!
//! Escapes come at random, so a branch for each would cost more than all the rest.

use std::borrow::Cow;
use std::cell::RefCell;

use wide::u8x32;

const BLOCK: usize = 32;
/// What each letter stands for after a backslash. Zero is for `u`, and for those that stand for nothing.
const ESCAPED: [u8; 256] = {
    let (letters, meanings) = (br#"ntrbf"\/"#, b"\n\t\r\x08\x0c\"\\/");
    let (mut table, mut index) = ([0; 256], 0);
    while index < letters.len() {
        table[letters[index] as usize] = meanings[index];
        index += 1;
    }
    table
};

#[inline(always)]
fn block(bytes: &[u8], at: usize) -> Option<u8x32> {
    bytes.get(at..)?.first_chunk().map(|block| u8x32::from_array(*block))
}

#[inline(always)]
fn equal(block: u8x32, byte: u8) -> u8x32 {
    block.simd_eq(u8x32::splat(byte))
}

/// The place of the quote that closes the string whose content starts at `start`.
#[inline]
pub fn string_end(json: &[u8], start: usize) -> Option<usize> {
    let is_escaped = |at: usize| {
        json[start..at].iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 1
    };
    let one_by_one = |from, to| (from..to).find(|at| json[*at] == b'"' && !is_escaped(*at));
    // A window begins two bytes before its block.
    let mut at = start.max(2).min(json.len());
    if let Some(end) = one_by_one(start, at) {
        return Some(end);
    }
    while let Some(window) = json.get(at.wrapping_sub(2)..at + BLOCK) {
        let (second_last, last, own) = (block(window, 0)?, block(window, 1)?, block(window, 2)?);
        // A quote after exactly one backslash is no end, and most quotes in a string are such.
        let quotes = equal(own, b'"') & (!equal(last, b'\\') | equal(second_last, b'\\'));
        match quotes.to_bitmask() {
            0 => at += BLOCK,
            found => {
                at += found.trailing_zeros() as usize + 1;
                if json[at - 2] != b'\\' || !is_escaped(at - 1) {
                    return Some(at - 1);
                }
            }
        }
    }
    one_by_one(at.max(start), json.len())
}

/// The content of the string that starts at `start`, and the place of its closing quote.
#[inline]
pub(crate) fn content(json: &str, start: usize) -> Option<(Cow<'_, str>, usize)> {
    let mut at = start;
    while let Some(own) = block(json.as_bytes(), at) {
        let found = (equal(own, b'"') | equal(own, b'\\')).to_bitmask();
        at += found.trailing_zeros() as usize;
        match found {
            0 => {}
            _ if json.as_bytes()[at] == b'"' => return Some((json.get(start..at)?.into(), at)),
            _ => break,
        }
    }
    with_escapes(json, start, at)
}

/// There is none before `at`.
fn with_escapes(json: &str, start: usize, at: usize) -> Option<(Cow<'_, str>, usize)> {
    /// A larger buffer than this is not kept for the next string.
    const KEPT_BYTES: usize = 1 << 20;
    thread_local!(static BUFFER: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
    let end = string_end(json.as_bytes(), start)?;
    let written = json.get(start..end)?;
    if !json.as_bytes()[at..end].contains(&b'\\') {
        return Some((written.into(), end));
    }
    BUFFER.with_borrow_mut(|buffer| {
        buffer.resize(buffer.len().max(written.len() + 2 * BLOCK), 0);
        let length = unescape(written, buffer);
        let text = length.and_then(|length| simdutf8::basic::from_utf8(&buffer[..length]).ok());
        let text = text.map(str::to_owned);
        if buffer.len() > KEPT_BYTES {
            *buffer = Vec::new();
        }
        Some((text?.into(), end))
    })
}

/// Returns how much of `out` it has filled.
fn unescape(written: &str, out: &mut [u8]) -> Option<usize> {
    const STRIDE: usize = 2 * BLOCK;
    let (mut at, mut length) = (0, 0);
    let mut padded = [0; 2 * STRIDE];
    while let Some(rest) = written.as_bytes().get(at..).filter(|rest| !rest.is_empty()) {
        let window: &[u8; 2 * STRIDE] = rest.first_chunk().unwrap_or_else(|| {
            padded.fill(0);
            padded[..rest.len()].copy_from_slice(rest);
            &padded
        });
        let half = |at| Some(u64::from(equal(block(window, at)?, b'\\').to_bitmask()));
        let (mut escapes, mut done) = (half(0)? | half(BLOCK)? << BLOCK, 0);
        // A copy of a fixed size is the quickest. What it copies past the next escape is written over.
        let copy = |out: &mut [u8], from: usize| {
            *out.first_chunk_mut::<STRIDE>()? = *window.get(from..)?.first_chunk()?;
            Some(())
        };
        while escapes != 0 {
            let escape = escapes.trailing_zeros() as usize;
            copy(&mut out[length..], done)?;
            length += escape - done;
            match ESCAPED[usize::from(window[escape + 1])] {
                0 => {
                    let (letter, taken) = by_number(&written[at + escape..])?;
                    length += letter.encode_utf8(&mut out[length..]).len();
                    done = escape + taken;
                    escapes &= u64::MAX.checked_shl(done as u32).unwrap_or(0);
                }
                meant => {
                    out[length] = meant;
                    (length, done) = (length + 1, escape + 2);
                    // The letter may be a backslash itself.
                    escapes &= !(3 << escape);
                }
            }
        }
        let end = rest.len().min(STRIDE).max(done);
        if done < end {
            copy(&mut out[length..], done)?;
        }
        (at, length) = (at + end, length + end - done);
    }
    Some(length)
}

/// The character that a `\uXXXX` or a pair of them stands for, and their length. Half a pair is U+FFFD.
fn by_number(escape: &str) -> Option<(char, usize)> {
    let unit = |at: usize| {
        let digits = escape.get(at..at + 6)?.strip_prefix(r"\u")?;
        u16::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))
    };
    let letter = char::decode_utf16([0, 6].into_iter().map_while(unit)).next()?;
    let letter = letter.unwrap_or(char::REPLACEMENT_CHARACTER);
    Some((letter, 6 * letter.len_utf16()))
}
