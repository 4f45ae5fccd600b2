//! Which IP addresses may be reached: the public internet, and the networks that the operator allowed.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::{IpNet, Ipv4Net, Ipv6Net};

const fn v4([a, b, c, d]: [u8; 4], prefix: u8) -> Ipv4Net {
    Ipv4Net::new_assert(Ipv4Addr::new(a, b, c, d), prefix)
}

const fn v6(first: u16, second: u16, prefix: u8) -> Ipv6Net {
    Ipv6Net::new_assert(Ipv6Addr::new(first, second, 0, 0, 0, 0, 0, 0), prefix)
}

const INTERNAL_V4: [Ipv4Net; 15] = [
    v4([0, 0, 0, 0], 8),        // unspecified: reaches this machine
    v4([10, 0, 0, 0], 8),       // private
    v4([100, 64, 0, 0], 10),    // carrier-grade NAT
    v4([127, 0, 0, 0], 8),      // loopback
    v4([168, 63, 129, 16], 32), // Azure's host services
    v4([169, 254, 0, 0], 16),   // link-local
    v4([172, 16, 0, 0], 12),    // private
    v4([192, 0, 0, 0], 24),     // protocol assignments
    v4([192, 0, 2, 0], 24),     // documentation
    v4([192, 88, 99, 0], 24),   // 6to4 relays
    v4([192, 168, 0, 0], 16),   // private
    v4([198, 18, 0, 0], 15),    // benchmarking
    v4([198, 51, 100, 0], 24),  // documentation
    v4([203, 0, 113, 0], 24),   // documentation
    v4([224, 0, 0, 0], 3),      // multicast, reserved and broadcast
];

/// Loopback, unique local, link-local, multicast and the obsolete embeddings of IPv4 all lie outside it.
const GLOBAL_V6: Ipv6Net = v6(0x2000, 0, 3);

const INTERNAL_V6: [Ipv6Net; 3] = [
    v6(0x2001, 0, 23),     // protocol assignments, with Teredo
    v6(0x2001, 0xdb8, 32), // documentation
    v6(0x3fff, 0, 20),     // documentation
];

pub fn may_reach(address: IpAddr, allowed: &[IpNet]) -> bool {
    let address = address.to_canonical();
    allowed.iter().any(|network| network.contains(&address))
        || match address {
            IpAddr::V4(address) => !INTERNAL_V4.iter().any(|network| network.contains(&address)),
            IpAddr::V6(address) => may_reach_v6(address, allowed),
        }
}

/// An address that a gateway or tunnel turns into an IPv4 address is judged as that address too.
fn may_reach_v6(address: Ipv6Addr, allowed: &[IpNet]) -> bool {
    let may_reach_v4 =
        |high: u16, low: u16| may_reach(Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)).into(), allowed);
    let is_global = GLOBAL_V6.contains(&address) && !INTERNAL_V6.iter().any(|network| network.contains(&address));
    match address.segments() {
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] => may_reach_v4(high, low), // NAT64
        [0x2002, high, low, ..] => may_reach_v4(high, low),               // 6to4
        [.., 0 | 0x200, 0x5efe, high, low] => is_global && may_reach_v4(high, low), // ISATAP
        _ => is_global,
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn reaches(address: &str, allowed: &[&str]) -> bool {
        let allowed: Vec<IpNet> = allowed.iter().map(|network| network.parse().unwrap()).collect();
        may_reach(address.parse().unwrap(), &allowed)
    }

    #[test]
    fn internal_addresses_are_refused() {
        let internal = "0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.0 100.127.255.255 127.0.0.1 127.255.0.9 169.254.1.1 \
            172.16.0.0 172.31.255.255 192.0.0.8 192.168.1.1 198.19.0.1 224.0.0.1 240.0.0.1 255.255.255.255 \
            :: ::1 fc00::1 fd12::1 fe80::1 fec0::1 ff02::1 2001::1 2001:db8::1 64:ff9b:1::1 \
            ::10.0.0.1 ::ffff:127.0.0.1 ::ffff:0:10.0.0.1 64:ff9b::10.0.0.1 2002:a00:1:: 2600::5efe:10.0.0.1";
        for address in internal.split_whitespace() {
            assert!(!reaches(address, &[]), "{address}");
        }
    }

    #[test]
    fn their_public_neighbours_are_not() {
        let public = "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 \
            192.169.0.0 223.255.255.255 2001:200::1 2600::1 ::ffff:11.0.0.1 64:ff9b::11.0.0.1";
        for address in public.split_whitespace() {
            assert!(reaches(address, &[]), "{address}");
        }
    }

    #[test]
    fn an_allowed_network_opens_only_itself() {
        let allowed = ["10.1.0.0/16", "fd00::/8"];
        for address in ["10.1.2.3", "::ffff:10.1.2.3", "fd00::7"] {
            assert!(reaches(address, &allowed), "{address}");
        }
        for address in ["10.2.0.1", "127.0.0.1", "::1", "fc00::1"] {
            assert!(!reaches(address, &allowed), "{address}");
        }
        assert!(!reaches("::ffff:127.0.0.1", &["::/0"]));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 4000, ..Default::default() })]

        #[test]
        fn an_ipv4_address_is_judged_alike_in_every_form(bits: u32) {
            let address = Ipv4Addr::from_bits(bits);
            let verdict = may_reach(address.into(), &[]);
            let bits = u128::from(bits);
            for form in [0xffff << 32 | bits, 0x64_ff9b << 96 | bits, 0x2002 << 112 | bits << 80] {
                prop_assert_eq!(may_reach(Ipv6Addr::from_bits(form).into(), &[]), verdict);
            }
            if address.is_private() || address.is_loopback() || address.is_link_local() || address.is_multicast() {
                prop_assert!(!verdict);
            }
        }
    }
}
