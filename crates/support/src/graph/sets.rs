//! Disjoint sets, as a forest in which a set's leader is its own parent.

/// The leader of the set that `member` is in. Each look halves the way there.
#[inline]
pub fn leader(parents: &mut [u32], mut member: u32) -> u32 {
    while parents[member as usize] != member {
        parents[member as usize] = parents[parents[member as usize] as usize];
        member = parents[member as usize];
    }
    member
}
