//! How a call waits for the jobs in `after`, and for a permit of its `limit`.

use tokio::time::timeout;

use super::{Campaign, Election};
use crate::call::{after, permits};
use crate::client::request::Reading;
use crate::error::{Error, StoreError};
use crate::outcome::{Skip, SkipReason};
use crate::record::time::{Micros, micros};
use crate::rules::claim::{Caller, Need};

impl Campaign<'_> {
    /// `None` if the call must ask again.
    pub(super) async fn meet(
        &mut self,
        need: Need,
        reading: &Reading,
    ) -> Result<Option<Election>, Error> {
        let Self { engine, call, .. } = *self;
        let met = match need {
            Need::LookUp(tick) => {
                after::look_up(engine, call, tick).await.map(|it| self.looked_up = Some(it.into()))
            }
            Need::Permit => self.obtain_permit().await,
            Need::OtherJob => {
                let Some(until) = self.waits_until().filter(|until| *until > reading.now) else {
                    let skip = Skip::new(SkipReason::Waiting, None);
                    return Ok(Some(self.lose(skip, Some((reading, None)))));
                };
                self.looked_up = None;
                let until = reading.wake(until).at.min(self.next_poll());
                self.wait(until, None).await;
                Ok(())
            }
        };
        match met {
            Err(error) if error.cause.is_lasting() => return Err(error.into()),
            // If the store is down, the job's own record shows that too.
            Err(_) => {
                let until = self.next_poll();
                self.wait(until, call.slot.as_deref()).await;
            }
            Ok(()) => {}
        }
        Ok(None)
    }

    /// A direct call waits for the other job until its own next tick. A scheduler's comes back instead.
    fn waits_until(&self) -> Option<Micros> {
        let options = &self.call.options;
        let start = self.start.filter(|_| self.call.caller == Caller::Direct)?;
        options.calendar()?.next(start.latest + micros(options.ttl))
    }

    /// Leaves the call's slot to other calls meanwhile.
    async fn obtain_permit(&mut self) -> Result<(), StoreError> {
        let Self { engine, call, .. } = *self;
        let obtain = async {
            call.slot.as_deref().inspect(|slot| slot.give_up());
            let mut permit = permits::obtain(engine, call, call.options.limit.as_ref()?).await;
            // The runs that have the slots may themselves be waiting for this permit.
            if let Some(slot) = &call.slot
                && timeout(call.options.ttl, slot.take_again()).await.is_err()
            {
                permit = None;
                slot.take_again().await;
            }
            permit
        };
        let permit = engine.shutdown.begun.run_until_cancelled(obtain).await.flatten();
        // The other job may have been ordered to run again meanwhile.
        (self.has_waited, self.looked_up) = (true, None);
        self.permit = permit.transpose()?.map(Box::new);
        Ok(())
    }
}
