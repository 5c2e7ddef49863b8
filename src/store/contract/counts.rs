//! Usage, and the counters of quotas.

use futures_util::future::join_all;
use uuid::Uuid;

use super::*;

fn row(day: Day, caller: &str, messages: i64) -> UsageRow {
    let consumer = Consumer { owner: owner("review", caller), user: "ann".into(), groups: "[]".into() };
    let mut totals = Totals::default();
    totals.add(Total::Messages, messages);
    totals.add(Total::BytesOut, 10 * messages);
    UsageRow { day, consumer, totals }
}

pub(crate) async fn usage_adds_up_once_for_each_batch(store: &dyn Store) {
    let (counts, [first, second]) = (store.counts(), [Uuid::new_v4(), Uuid::new_v4()]);
    for batch in [first, first, second, second] {
        counts.add_usage(batch, vec![row(1, "a", 1), row(2, "a", 2), row(2, "b", 3)]).await.unwrap();
    }
    let sums = async |days, by, is_daily| {
        let sums = counts.usage(days, by, is_daily, None).await.unwrap().into_iter();
        let mut sums: Vec<_> = sums.map(|sum| (sum.day, sum.name, sum.totals.get(Total::BytesOut))).collect();
        sums.sort();
        sums
    };
    assert_eq!(sums(0..=2, UsageColumn::Caller, false).await, [(0, "a".into(), 60), (0, "b".into(), 60)]);
    assert_eq!(sums(2..=9, UsageColumn::User, true).await, [(2, "ann".into(), 100)]);
    let of_one = counts.usage(0..=2, UsageColumn::Caller, true, Some(vec!["b".into()])).await.unwrap();
    assert_eq!(Vec::from_iter(of_one.iter().map(|sum| (sum.day, &*sum.name))), [(2, "b")]);
    assert_eq!(counts.usage_rows(Uuid::nil(), 1).await, Ok(vec![row(1, "a", 2)]));

    let today = crate::store::counts::USAGE_DAYS + 2;
    assert_eq!([counts.forget_old(today).await, counts.forget_old(today).await], [Ok(true), Ok(false)]);
    assert_eq!(sums(0..=2, UsageColumn::Agent, true).await, [(2, "review".into(), 100)]);
}

pub(crate) async fn a_counter_gives_out_its_limit_and_no_more(store: &dyn Store) {
    let (counts, counter) =
        (store.counts(), Counter { id: Uuid::new_v4(), ends: 5, account: "each of *\nann".into() });
    let granted = join_all((0..20).map(|_| counts.take(counter.clone(), 3, 10))).await;
    assert_eq!(granted.into_iter().map(Result::unwrap).sum::<i64>(), 10);
    for (wanted, limit, granted) in [(1, 4, 0), (-2, 0, -2), (3, 10, 2), (-99, 0, -10), (1, 1, 1)] {
        assert_eq!(counts.take(counter.clone(), wanted, limit).await, Ok(granted));
    }
    assert_eq!(counts.counters().await, Ok(vec![(counter, 1)]));
    assert_eq!([counts.forget_old(4).await, counts.forget_old(6).await], [Ok(false), Ok(true)]);
}
