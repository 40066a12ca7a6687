//! The stored form of a set of fences, and its digest.

use super::*;

fn features() -> Vec<Feature> {
    let road = path(GeometryType::LineString, &[[0.0, 5.0], [9.0, 5.0]]);
    vec![
        feature("yard", rectangle(0.0, 0.0, 1.0, 1.0), 0.0),
        feature("Road", road, 30.0),
        feature("yard", rectangle(2.0, 0.0, 3.0, 1.0), 0.0),
    ]
}

fn digest_after(change: impl FnOnce(&mut Vec<Feature>)) -> String {
    let mut features = features();
    change(&mut features);
    let set = FenceSet::new(Reference::WGS84, features).unwrap();
    set.digest().to_owned()
}

#[test]
fn the_digest_follows_ids_shapes_radii_and_the_reference_but_not_the_order() {
    let digest = digest_after(|_| {});
    // A change here means that the stored form has changed, and needs another version.
    assert_eq!(
        digest,
        "916becc2820e3729500aca608ddbd74bba061d37a93070f69eaf36035affe9e5"
    );
    assert_eq!(digest_after(|features| features.reverse()), digest);
    assert_ne!(digest_after(|features| features[1].id.push('s')), digest);
    assert_ne!(digest_after(|features| features[1].radius = 31.0), digest);
    assert_ne!(
        digest_after(|features| features[1].shape.positions[0][0] = 1e-9),
        digest
    );
    let elsewhere = FenceSet::new(Reference::parse("4269").unwrap(), features()).unwrap();
    assert_ne!(elsewhere.digest(), digest);
}

#[test]
fn a_set_in_a_custom_reference_is_stored_with_its_wkt() {
    let wkt = r#"PROJCS["Site",GEOGCS["WGS 84",DATUM["WGS_1984",SPHEROID["WGS 84",6378137,298.257223563]],PRIMEM["Greenwich",0],UNIT["degree",0.0174532925199433]],PROJECTION["Transverse_Mercator"],PARAMETER["latitude_of_origin",41],PARAMETER["central_meridian",7.25],PARAMETER["scale_factor",1],PARAMETER["false_easting",0],PARAMETER["false_northing",0],UNIT["metre",1]]"#;
    let built = FenceSet::new(Reference::parse(wkt).unwrap(), features()).unwrap();
    let bytes = built.to_bytes();
    assert!(String::from_utf8_lossy(&bytes).contains(wkt));

    let set = FenceSet::from_bytes(&bytes).unwrap();
    assert_eq!(set.digest(), built.digest());
    assert_eq!(
        [set.find("Road"), set.find("yard"), set.find("road")],
        [Some(0), Some(1), None]
    );
    let events = [
        point(7.250_005, 41.000_005),
        point(7.25, 41.000_2),
        point(7.25, 41.001),
    ];
    assert_eq!(
        holding(&mut Locator::new(false), &set, &events),
        [json!(["Road", "yard"]), json!(["Road"]), json!([])]
    );
}

#[test]
fn damaged_bytes_are_refused_or_give_a_set_that_works() {
    let bytes = FenceSet::new(Reference::WGS84, features())
        .unwrap()
        .to_bytes();
    for len in 0..bytes.len() {
        assert!(FenceSet::from_bytes(&bytes[..len]).is_err());
    }
    let newer = [&[2], &bytes[1..]].concat();
    assert!(
        FenceSet::from_bytes(&newer)
            .err()
            .unwrap()
            .contains("version 2")
    );

    let mut random = fastrand::Rng::with_seed(1);
    let mut locator = Locator::new(true);
    for _ in 0..1000 {
        let mut damaged = bytes.clone();
        damaged[random.usize(..bytes.len())] = random.u8(..);
        if let Ok(set) = FenceSet::from_bytes(&damaged) {
            assert_eq!(
                holding(&mut locator, &set, &[point(-100.0, -80.0)]),
                [json!([])]
            );
        }
    }
}
