"""Every estimator beside its fastest peer, on seeded data of many shapes."""
