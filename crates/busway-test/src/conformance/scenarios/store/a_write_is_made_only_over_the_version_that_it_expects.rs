use crate::conformance::prelude::*;

pub(super) async fn run(rig: StoreRig) -> Verdict {
    for key in both_keys() {
        let (read, highest) = (|| RecordChange::read(key.clone()), u128::MAX);
        assert_eq!(rig.change(read()).await?, Absent);
        assert_eq!(rig.change(write(key.clone(), 0, "").expecting(9)).await?, Made);
        assert_eq!(
            rig.change(write(key.clone(), 2, "").expecting(1)).await?,
            Found(Record::new(0, ""))
        );
        assert_eq!(rig.change(write(key.clone(), 2, "").expecting(0)).await?, Made);
        assert_eq!(rig.change(write(key.clone(), highest, "")).await?, Made);

        let delete = |version| RecordChange::delete(key.clone()).expecting(version);
        assert_eq!(rig.change(delete(highest - 1)).await?, Found(Record::new(highest, "")));
        assert_eq!(rig.change(delete(highest)).await?, Made);
        assert_eq!(rig.change(read()).await?, Absent);
    }
    Ok(())
}
