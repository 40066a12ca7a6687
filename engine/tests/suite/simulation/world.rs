//! A fake group and a fake sink, which judge every commit as it happens.

use std::collections::BTreeMap;

use geosluice::runtime::position::{Move, Offsets, Partition};
use geosluice::sink::Keeper;

pub const LOG_END: i64 = 24;

pub type Verdict = Result<(), String>;

pub struct World {
    pub keeper: Keeper,
    pub partitions: Vec<Partition>,
    /// Which lane's membership, by its number, owns each partition.
    pub owners: BTreeMap<Partition, u64>,
    pub in_group: Offsets,
    pub stored: Offsets,
    /// The offsets that have become durable, in order.
    pub delivered: BTreeMap<Partition, Vec<i64>>,
}

impl World {
    pub fn new(keeper: Keeper, partitions: i32) -> Self {
        let partitions: Vec<_> = (0..partitions)
            .map(|index| Partition::new("t", index))
            .collect();
        let delivered = partitions
            .iter()
            .map(|partition| (partition.clone(), Vec::new()))
            .collect();
        Self {
            keeper,
            partitions,
            delivered,
            owners: BTreeMap::new(),
            in_group: Offsets::new(),
            stored: Offsets::new(),
        }
    }

    fn owns<'a>(&self, member: u64, mut partitions: impl Iterator<Item = &'a Partition>) -> bool {
        partitions.all(|partition| self.owners.get(partition) == Some(&member))
    }

    /// Returns whether the group took them.
    pub fn mirror(&mut self, member: u64, offsets: &Offsets) -> bool {
        let is_owner = self.owns(member, offsets.keys());
        self.in_group
            .extend(offsets.clone().into_iter().filter(|_| is_owner));
        is_owner
    }

    /// Returns whether the sink took them.
    pub fn commit(&mut self, member: u64, moves: &[Move], written: &[(Partition, i64)]) -> bool {
        let positions = moves
            .iter()
            .map(|step| (step.partition.clone(), step.next))
            .collect();
        let is_taken = match self.keeper {
            Keeper::Group => true,
            Keeper::Sink => moves
                .iter()
                .all(|step| self.stored.get(&step.partition).copied() == step.from),
            Keeper::Transaction => self.mirror(member, &positions),
        };
        if is_taken {
            self.stored.extend(
                positions
                    .into_iter()
                    .filter(|_| self.keeper == Keeper::Sink),
            );
            written.iter().for_each(|(partition, offset)| {
                self.delivered.get_mut(partition).unwrap().push(*offset)
            });
        }
        is_taken
    }

    /// With `may_repeat`, delivery need only be at least once.
    pub fn check(&self, may_repeat: bool) -> Verdict {
        for (partition, offsets) in &self.delivered {
            let mut reached = 0;
            for &offset in offsets {
                if offset > reached || offset < reached && !may_repeat {
                    return Err(format!("{partition} is out of order: {offsets:?}"));
                }
                reached = reached.max(offset + 1);
            }
            if self
                .stored
                .get(partition)
                .max(self.in_group.get(partition))
                .is_some_and(|&position| position > reached)
            {
                return Err(format!("{partition}: a position is past what is durable"));
            }
        }
        Ok(())
    }

    pub fn is_done(&self) -> bool {
        self.partitions
            .iter()
            .all(|partition| self.in_group.get(partition) == Some(&LOG_END))
    }
}
