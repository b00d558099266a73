plait_add_part(report fmt::fmt PNG::PNG)
