create table w (id int primary key, n numeric(5,1) default 1.25 not null, s text default 'a' || 'b', f real, at timestamp check (at > '2000-01-01'), b boolean)
insert into w values (1, 2.55, 'x', 1e10, '2020-01-01 10:00', true), (2.5, -3, 4.50, -0, null, 'no'), (-4, '7', false, '0.1', NULL, FALSE) returning *
insert into w (s, id) values ('y', 5) returning id + 1 as next, n, s
insert into w as t (id, n, s) values (6, default, upper('z')), (7, (select 2), default) returning t.*
insert into w (id, at) select x + 10, '2021-01-01' from r3 returning *
with s as (select 20 id) insert into w (id) select id from s returning id
insert into w (id, n) values (1, 9), (30, 9) on conflict do nothing returning id
insert into w (id, n) values (1, 9), (3, 1), (31, 9) on conflict (id) do update set n = w.n + excluded.n, s = default where w.n > 0 returning *
insert into w (id) values (5) on conflict on constraint w_pkey do update set (n, s) = (3, 'q') returning *
update w set n = n * 2, s = default where id < 4 returning *
update w set id = id + 100, f = n where id = 20 returning w.id, (select count(*) from r1 where x < w.id - 118)
update w t set n = r3.y from r3 where r3.x = t.id and y is not null returning t.id, n, r3.x
update w set s = 'dup' from r1 where r1.x = w.id returning id
update w set (n, s) = (select budget, name from dept where dept.id = w.id) where id = 1 returning *
update w set (n, f) = (default, 2) where id in (select x + 10 from r3) returning id, n, f
delete from w where id > (select max(x) + 20 from r3) returning id
delete from w using r1 where r1.x = w.id returning w.*
delete from w where not exists (select from r3 where x + 10 = id)
select * from w
create table d (a int default 1, b text)
insert into d default values returning *
create table days (day date, at timestamptz)
insert into days values ('yesterday', 'tomorrow 10:00')
select current_date - day, at - current_date::timestamptz from days
create table shown (x int, doc jsonb)
insert into shown values (1, null), (4, null)
update shown set doc = to_jsonb(r2) from r3 left join r2 on r2.x = r3.x and r2.y = 3 where shown.x = r3.x returning shown.x, doc
delete from shown using r3 left join r2 on r2.x = r3.x and r2.y = 3 where shown.x = r3.x returning shown.x, to_jsonb(r2)
