//! Decides where a slot is cut, and what type each piece has.

use super::survey::{Access, Kind, Slot};
use crate::bytes::is_divisible;
use terrace_ir::{Function, Module, Type};

/// A part that is only copied or filled moves through registers if it is at most this large.
const MAX_COPIED_BYTES: u32 = 32;
/// A copy becomes a load and a store for each piece that it covers, so their number is limited.
const MAX_PIECES_IN_COPY: usize = 64;

#[derive(Clone, Copy, Debug)]
pub struct Piece {
    pub offset: u32,
    pub size: u32,
    /// `void` for a piece that stays in memory.
    pub ty: Type,
    pub is_read: bool,
    is_written: bool,
    has_values: bool,
}

impl Piece {
    pub fn end(&self) -> u32 {
        self.offset + self.size
    }
}

/// What happens at one offset: how the counts of open accesses change, and how many loads and stores end or start.
#[derive(Clone, Copy, Default)]
struct Edge {
    offset: u32,
    rigid: i32,
    integers: i32,
    starting_integers: i32,
    starting_rigid: i32,
    votes: i32,
}

#[derive(Default)]
pub struct Pieces {
    pub all: Vec<Piece>,
    edges: Vec<Edge>,
}

impl Pieces {
    /// The indices of the pieces that an access overlaps.
    #[inline]
    pub fn under(&self, access: &Access) -> std::ops::Range<usize> {
        let first = self.all.partition_point(|piece| piece.end() <= access.offset);
        first
            ..first
                + self.all[first..]
                    .partition_point(|piece| piece.offset < access.offset + access.size && access.size > 0)
    }

    /// Returns false if the slot is better left as it is.
    pub fn choose(&mut self, module: &Module, function: &Function, slot: &Slot, accesses: &[Access]) -> bool {
        let new_piece =
            |offset, size, ty| Piece { offset, size, ty, is_read: false, is_written: false, has_values: false };
        let real = || accesses.iter().filter(|access| access.kind != Kind::Marker);
        self.all.clear();
        let Some(first) = real().next() else { return true };
        if !first.ty.is_void() && real().all(|access| access.ty == first.ty && access.offset == first.offset) {
            self.all.push(Piece { is_read: true, ..new_piece(first.offset, first.size, first.ty) });
            return true;
        }

        let mut start = 0;
        for cut in self.cuts(real()).into_iter().chain([slot.size]) {
            self.all.extend((cut > start).then(|| new_piece(start, cut - start, Type::VOID)));
            start = cut;
        }
        for access in real() {
            let range = self.under(access);
            if range.len() > MAX_PIECES_IN_COPY {
                return false;
            }
            for piece in &mut self.all[range] {
                *if matches!(access.kind, Kind::Load | Kind::CopyFrom) {
                    &mut piece.is_read
                } else {
                    &mut piece.is_written
                } = true;
                piece.has_values |= !access.ty.is_void();
                if (access.offset, access.size) == (piece.offset, piece.size)
                    && preference(access.ty) > preference(piece.ty)
                {
                    piece.ty = access.ty;
                }
            }
        }
        for piece in std::mem::take(&mut self.all) {
            if piece.has_values && piece.ty.is_void() && piece.size > 64 {
                return false;
            }
            if piece.has_values || piece.size > MAX_COPIED_BYTES || !piece.is_read {
                self.all.push(Piece {
                    ty: if piece.has_values && piece.ty.is_void() { Type::int(8 * piece.size) } else { piece.ty },
                    ..piece
                });
                continue;
            }
            let mut offset = piece.offset;
            while offset < piece.end() {
                let size = 1 << (piece.end() - offset).ilog2().min(offset.trailing_zeros()).min(3);
                self.all.push(Piece { offset, size, ty: Type::int(8 * size), ..piece });
                offset += size;
            }
        }
        let can_rewrite = |access: &Access| {
            self.all[self.under(access)].iter().all(|piece| match access.kind {
                Kind::Load | Kind::Store => {
                    piece.ty == access.ty && piece.offset == access.offset
                        || is_divisible(module, piece.ty) && is_divisible(module, access.ty)
                }
                _ => piece.ty.is_void() || is_divisible(module, piece.ty),
            })
        };
        let is_pointless = self.all.iter().all(|piece| piece.ty.is_void())
            && self.all.iter().any(|piece| piece.is_read && piece.is_written);
        !is_pointless && function.ty(slot.alloca) == Type::PTR && real().all(can_rewrite)
    }

    /// Floats, pointers and vectors are never cut. An integer is, if more accesses want the cut than span it.
    fn cuts<'a>(&mut self, accesses: impl Iterator<Item = &'a Access>) -> Vec<u32> {
        self.edges.clear();
        for access in accesses {
            let is_integer = access.ty.is_int() && access.ty.width() % 8 == 0;
            let (integers, rigid) = (i32::from(is_integer), i32::from(!is_integer && !access.ty.is_void()));
            let votes = integers + rigid;
            self.edges.push(Edge {
                offset: access.offset,
                rigid,
                integers,
                starting_integers: integers,
                starting_rigid: rigid,
                votes,
            });
            self.edges.push(Edge {
                offset: access.offset + access.size,
                rigid: -rigid,
                integers: -integers,
                votes,
                ..Edge::default()
            });
        }
        self.edges.sort_unstable_by_key(|edge| edge.offset);
        let (mut rigid, mut integers, mut cuts) = (0, 0, Vec::new());
        for edges in self.edges.chunk_by(|a, b| a.offset == b.offset) {
            let total = |field: fn(&Edge) -> i32| edges.iter().map(field).sum::<i32>();
            (rigid, integers) = (rigid + total(|edge| edge.rigid), integers + total(|edge| edge.integers));
            let spanning = integers - total(|edge| edge.starting_integers);
            if rigid == total(|edge| edge.starting_rigid) && spanning <= total(|edge| edge.votes) {
                cuts.push(edges[0].offset);
            }
        }
        cuts
    }
}

/// Among the types that fill a piece, the one that says most about it wins. One with unused bits would lose those.
fn preference(ty: Type) -> u8 {
    match ty {
        _ if ty.is_void() => 0,
        _ if !(ty.width() * ty.lanes()).is_multiple_of(8) => 1,
        _ if ty.is_int() => 2,
        _ if ty.is_float() => 3,
        _ if ty.is_ptr() => 4,
        _ => 5,
    }
}
