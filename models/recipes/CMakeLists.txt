plait_add_part(recipes)
